/* The generated code in a recording's jitdumps and perf maps: what was where, from when on. */
#pragma once

#include "cli/options.h"
#include "cli/recording/reader.h"
#include "cli/symbols/routine.h"
#include "function.h"

struct routine_placement {
    uint64_t stamp;
    uint32_t order; /* at one stamp, the later record holds */
    uint32_t routine;
    uint64_t address;
    uint32_t pid;
};

struct generated {
    struct routines routines;
    struct routine_placements VEC(struct routine_placement) placements; /* in order of time */
    struct texts made_names;
    struct intern note_words; /* of the runtimes that left notes */
};

/* In order of time, for qsort. */
int compare_placements(const void *left, const void *right);

void generated_load(struct generated *generated, const struct recording *recording);
void generated_free(struct generated *generated);

/* Sets `shares_shape` in the routines that hold entries. */
void generated_find_twins(struct generated *generated, struct decoder *decoder);

/* The fingerprint of the function that `routine` belongs to. Returns false if neither its name nor its code
 * tells. `decoder` may be NULL. */
bool generated_fingerprint(const struct routine *routine, struct decoder *decoder, uint64_t *fingerprint);

/* The fingerprint that the scanner, left to itself, would give to a routine that a runtime named: the
 * runtime's range may hold a header or data as well. Returns false if the scanner finds no one function in
 * most of it. */
bool generated_rescan(const struct routine *routine, struct decoder *decoder, uint64_t *fingerprint);
