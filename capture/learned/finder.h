/* Searches memory for the records that learned paths start from, and follows the paths. It only reads. When
 * memory is short, it finds less. */
#pragma once

#include "capture/learned/claims.h"
#include "capture/learned/path.h"

/* A piece of code that starts this much later than a record says still belongs to it. */
enum { START_SLACK = 32 };

struct code_piece {
    struct range range;
    bool is_entry; /* its function starts here */
};

/* Set the first five members, and zero the others. */
struct record_finder {
    struct target *target;
    const struct name_path *paths;
    size_t path_count;
    /* Finds the first piece of code in the START_SLACK bytes at `start`, if `record` is worth following. */
    bool (*locate)(void *context, uint64_t record, uint64_t start, struct code_piece *piece);
    void *context;

    struct ranges areas;   /* see finder_add_code */
    struct ranges regions; /* see finder_find_regions */
    struct claims claims;  /* for the caller to take, with their `texts` */
    struct intern texts;
    struct hashmap wanted; /* addresses that a step back looks for */
    uint32_t *failures;    /* see finder_retry */
    struct bytes buffer;
};

/* Tells it where code is, in the order of addresses. Empty `areas` to start again. */
void finder_add_code(struct record_finder *finder, struct range range);

/* Notes roughly where the process has mappings, so that most garbage costs no system call. Optional. */
void finder_find_regions(struct record_finder *finder);

/* From now until the next call, what has led to no name is not followed again while it stays the same. */
void finder_retry(struct record_finder *finder);

/* The code that offsets count from. Small numbers are everywhere, so that is only the largest area. */
struct range finder_offset_area(const struct record_finder *finder);

/* Appends the claims of the records in `range`, which is resident. A path with a step back needs the memory
 * that has its anchor to be read before that which has the pointer to it, or both twice. */
void finder_read(struct record_finder *finder, struct range range);

/* Appends the claims of the paths that start at the function at `start`. */
void finder_try_code(struct record_finder *finder, uint64_t start);

/* Whether any path has this anchor; or, for the second, a step back. */
bool finder_has_anchor(const struct record_finder *finder, enum anchor anchor);
bool finder_steps_back(const struct record_finder *finder);

/* Whether a runtime could keep records in this mapping. */
bool mapping_may_have_records(const struct mapping *mapping);

void finder_free(struct record_finder *finder);
