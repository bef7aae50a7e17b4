/* Stretches of text, and names made fit for any file that we write. */
#pragma once

#include "vec.h"

/* It need not end with a NUL. */
struct text {
    const char *at;
    size_t size;
};

static inline struct text text_of(const char *string)
{
    return (struct text){string, strlen(string)};
}

static inline bool text_spells(struct text text, const char *string)
{
    return text.size == strlen(string) && memcmp(text.at, string, text.size) == 0;
}

/* Takes the first line off `rest`, and gives it without its newline. Returns false, with `rest` as it was,
 * if there is no newline in it: the line may be half-written. */
bool text_next_line(struct text *rest, struct text *line);

/* Without the blanks at either end: spaces, tabs, carriage returns, NULs and no-break spaces. */
struct text text_trim(struct text text);

/* Takes the first word, and the blanks behind it, off `rest`, which starts with no blank. */
struct text text_next_word(struct text *rest);

/* Whether `word` is a hex number of at most 64 bits, with or without 0x. */
bool text_to_hex(struct text word, uint64_t *number);

/* Appends the low `digits` hex digits of `number`, or as many as it needs for 0. Returns 0 or -ENOMEM. */
int text_put_hex(struct bytes *out, uint64_t number, int digits);

enum { NAME_LIMIT = 1024 }; /* bytes */

/* Appends `name` as valid UTF-8 with no control character and no blank at either end, cut to NAME_LIMIT
 * bytes, with a NUL behind it that `count` leaves out. Pairs of surrogates are joined, other blanks and line
 * ends become spaces, and whatever else is unfit becomes '?'. Returns 0 or -ENOMEM. */
int name_clean(struct bytes *out, struct text name);

enum { FINGERPRINT_DIGITS = 10 };

/* Whether `name` starts as the scanner's names do, with "jit_" and a fingerprint. */
bool name_to_fingerprint(struct text name, uint64_t *fingerprint);
