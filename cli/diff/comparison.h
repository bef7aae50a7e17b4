/* Two profiles, function by function. */
#pragma once

#include "cli/diff/verdict.h"

struct finding {
    uint32_t row; /* NO_ID for the whole program */
    bool with_callees;
    struct verdict verdict;
};

/* Set the first two members, and zero the others. */
struct comparison {
    const struct profile *profiles[SIDES];
    struct limits limits;

    /* A row is the functions that are the same one but for a tier, a line number or a folder. */
    struct intern keys;
    struct row_labels VEC(struct profile_function) labels;
    struct pair *rows; /* their self time */
    uint32_t *row_of[SIDES];
    struct pair whole;
    double drift;
    struct findings VEC(struct finding) findings; /* what became slower */
};

void comparison_run(struct comparison *comparison);
void comparison_free(struct comparison *comparison);

/* `name` less what differs between two runs or two commits of one function. The caller frees it. */
char *lasting_name(const char *name);
