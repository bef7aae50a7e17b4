/* Finds the chains of loads that lead from an address to a name. Trying every offset at every step would
 * take millions of reads, so it first goes backward from the name and marks the words that lead there. */
#pragma once

#include "cli/learn/trial.h"

/* How far from an anchor a record's other fields may lie, and behind and before where a pointer leads. */
enum { FIELD_REACH = 320, BEFORE_OBJECT = 32 };

struct addresses VEC(uint64_t);

/* Where each calibration function's name, and its class's, is in memory. */
struct name_places {
    struct addresses names[CALIBRATION_FUNCTIONS], classes[CALIBRATION_FUNCTIONS];
};

void name_places_find(struct name_places *places, const struct trial *trial);
void name_places_free(struct name_places *places);

struct slot {
    uint64_t address, value;
};

struct slots VEC(struct slot);

/* Set the first five members, and zero the others. */
struct explorer {
    struct memory_copy *memory;
    const struct addresses *places; /* of the name */
    size_t length;                  /* the same */
    void (*found)(void *context, const struct text_chain *chain);
    void *context;

    bool starts_in_code;                        /* for the caller to set before a run */
    struct slots marks[LEARNED_LOAD_LIMIT - 1]; /* words that are 1, 2, 3 loads away, in order */
    size_t budget;
};

/* Once for each name. `loads` is the most that explorer_run will be asked for. */
void explorer_mark(struct explorer *explorer, int loads);

/* Reports the chains of up to `loads` loads from `address`, the shortest first, and at most a few hundred. */
void explorer_run(struct explorer *explorer, uint64_t address, int loads);

void explorer_free(struct explorer *explorer);

/* Lower for a chain that is less likely to work by accident. A load costs 1. */
double chain_cost(const struct text_chain *chain);
