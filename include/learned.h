/* What `jitspy learn` finds out about a runtime, and its lines in a hint file. docs/closed-jits.md describes
 * them. */
#pragma once

#include "name.h"

/* Ends each name that was found by a learned path, so that perf's views have it too. */
#define INFERRED_MARK " [inferred]"

enum {
    LEARNED_VERSION = 1,
    LEARNED_PATH_LIMIT = 16,
    LEARNED_OBJECT_LIMIT = 4,
    LEARNED_LOAD_LIMIT = 4,
    LEARNED_OFFSET_LIMIT = 4096,
    BUILD_ID_DIGITS = 64,
};

enum text_form {
    TEXT_TERMINATED, /* by a NUL */
    TEXT_COUNTED,    /* its length is in the same object */
    TEXT_SLICE,      /* its length is beside the pointer to it */
};

/* From an address to a text. In these structs all members are numbers, so that equal ones have equal bytes.
 */
struct text_chain {
    int32_t load_count, loads[LEARNED_LOAD_LIMIT]; /* each reads a pointer at this offset from the last */
    int32_t form, text_at;
    int32_t length_at, length_width, length_shift;
};

/* How a function's record in the runtime tells which code it is about. */
enum anchor {
    ANCHOR_POINTER, /* by a pointer to it */
    ANCHOR_OFFSET,  /* by 32 bits that count from the start of the runtime's code memory */
    ANCHOR_CODE,    /* by lying right at its start */
};

enum extent {
    EXTENT_NONE,        /* the code ends where the scanner says */
    EXTENT_SIZE,        /* the record has its size */
    EXTENT_END,         /* the record has its end, spelled as the anchor is */
    EXTENT_HEADER_SIZE, /* a header before the code has its size */
};

/* A pointer path, from a record to a name. Offsets in the record count from its anchor. */
struct name_path {
    int32_t anchor, delta; /* the anchor stands for the code's start plus `delta` */
    int32_t alignment;     /* of every start */
    int32_t extent, extent_at, extent_shift;
    int32_t has_back, back; /* first go to each word that points this far from the anchor */
    struct text_chain name;
    int32_t has_scope, fork; /* after `fork` of the name's loads, `scope` leads to the name of its class */
    struct text_chain scope;
};

struct learned_object {
    char build_id[BUILD_ID_DIGITS + 1]; /* in lower-case hex */
    char name[64];                      /* for people */
};

/* It holds for a process that has loaded all of `objects`. */
struct learned {
    size_t object_count, path_count;
    struct learned_object objects[LEARNED_OBJECT_LIMIT];
    struct name_path paths[LEARNED_PATH_LIMIT];
};

/* Starts zeroed. */
struct learned_reader {
    struct learned learned;
    enum { LEARNED_OUTSIDE, LEARNED_OPEN, LEARNED_WHOLE, LEARNED_REFUSED } state;
};

/* Whether a line of a hint file that starts with `word` is for learned_read_line. */
bool learned_has_word(struct text word);

/* Returns NULL, or what is wrong: then all up to the next first line is skipped. Once the state is
 * LEARNED_WHOLE, `learned` is ready. */
const char *learned_read_line(struct learned_reader *reader, struct text line);

/* At the file's end. Returns as learned_read_line. */
const char *learned_read_end(struct learned_reader *reader);

/* Appends its lines. Returns 0 or -ENOMEM. */
int learned_put(struct bytes *out, const struct learned *learned);

/* Whether `name` ends with INFERRED_MARK. */
bool name_is_inferred(const char *name);
