/* Hint files, which docs/hints.md describes: a reader that takes a file in pieces of any size, and a
 * table that says which name the hints give to a function. */
#pragma once

#include "name.h"

enum {
    HINT_LINE_LIMIT = 64 * 1024,         /* bytes */
    HINT_RANGE_LIMIT = 64 * 1024 * 1024, /* bytes of code under one address hint */
    HINT_PATTERN_LIMIT = 64,             /* bytes of code */
    HINT_LAYOUT_LIMIT =
        4096, /* patterns that differ in length or in where their ?? are: each costs a look-up */
};

/* The name of a HINT_LEARNED is its whole line, for learned_read_line. */
enum hint_kind { HINT_ADDRESS, HINT_FINGERPRINT, HINT_PATTERN, HINT_LEARNED };

struct hint_pattern {
    uint64_t size;
    uint64_t fixed;                    /* a bit for each byte that is not ?? */
    uint8_t bytes[HINT_PATTERN_LIMIT]; /* 0 for ?? */
};

struct hint {
    enum hint_kind kind;
    union {
        struct range range;
        uint64_t fingerprint;
        struct hint_pattern pattern;
    };
    const char *name; /* clean */
    bool unfinished;  /* its line has no end yet, and will come again if the file grows */
};

/* Set the first three members, and zero the others. */
struct hint_reader {
    void *context;
    int (*take)(void *context, const struct hint *hint); /* returns as hints_add does */
    void (*refuse)(void *context, uint64_t line, const char *cause);

    uint64_t lines; /* that have ended */
    struct bytes line, name;
    uint16_t surrogate;
    uint8_t encoding, held;
    bool holds_byte, after_return, too_long, refused;
};

/* Takes the next bytes of the file. Returns 0, -ENOMEM, or the error of `take`. */
int hint_reader_feed(struct hint_reader *reader, const void *bytes, size_t size);

/* Reads the last line if it has no newline. More may still be fed. */
int hint_reader_finish(struct hint_reader *reader);

/* Frees what it holds, and makes it ready for the start of a file. */
void hint_reader_reset(struct hint_reader *reader);

struct hints;

/* Returns NULL when memory is short. */
struct hints *hints_open(void);
void hints_close(struct hints *hints);

/* Copies `hint`, if it is a fingerprint or a pattern: the caller keeps the other kinds. Returns
 * 0, -ENOMEM, or -E2BIG at HINT_LAYOUT_LIMIT. Names that the table gave out before are no longer valid. */
int hints_add(struct hints *hints, const struct hint *hint);

struct hint_match {
    const char *name; /* or NULL */
    enum hint_kind kind;
    bool uncertain; /* the hints give it several names, and this is the last */
};

/* The name for a function with this fingerprint, or else for one that starts with `entry`'s bytes, where
 * the pattern with the most fixed bytes holds. hint_put_name spells it. */
struct hint_match hints_match(const struct hints *hints, uint64_t fingerprint, struct code entry);
