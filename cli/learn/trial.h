/* One run of a calibration program: its memory, its code as the scanner cut it, and the truth about that. */
#pragma once

#include "cli/learn/calibration.h"
#include "cli/learn/memory_copy.h"
#include "timeline.h"

/* Where a function's constant stands in generated code. */
struct site {
    uint64_t address;
    uint32_t function, constant;
    struct range piece; /* of the scanner's that holds it */
    uint64_t entry;     /* where that function starts */
};

struct sites VEC(struct site);

struct trial {
    struct calibration calibration;
    struct memory_copy memory;
    struct rangemap pieces; /* to where their function starts, or 0 if that is not known */
    struct sites sites;     /* by address */
};

/* Appends the sites in `code`. Only their first three members are set. */
void sites_find(struct sites *sites, const struct calibration *calibration, struct code code);

/* Sets `pieces` and `sites`, from the memory and the process's dump. */
void trial_find_code(struct trial *trial, struct code_timeline *timeline);

void trial_free(struct trial *trial);
