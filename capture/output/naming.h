/* Chooses each function's name, and renames written code when hints come late. */
#pragma once

#include "capture/output/hint_files.h"
#include "capture/output/unwind_tables.h"
#include "hint_policy.h"

/* Set the first three members, and zero the others. */
struct code_naming {
    struct records *records;
    struct followed_hints *hints;
    struct unwind_tables *unwind;
    struct shape_holders holders; /* of hinted fingerprints */
    struct rangemap twins;        /* a fingerprint and a number, to the function that has both in its name */
    bool stale;                   /* functions that were written may now have other names */
    uint64_t next_pass;
};

/* The name to write for the function of `load`, whose parts that are left make up `body`. */
const char *naming_choose(struct code_naming *naming, const struct load *load, struct body body);

/* Has the live code written again whose function has another `version` by now. */
void naming_write_renamed(struct code_naming *naming);

/* Gives written code the names that hints have brought since. Returns when to call again, or NEVER. */
uint64_t naming_catch_up(struct code_naming *naming, uint64_t now, bool final);

void naming_free(struct code_naming *naming);
