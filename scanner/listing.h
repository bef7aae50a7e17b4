/* A function's instructions, decoded once for its fingerprint, its name and its CFI.
 * They are found by following control, so that data between and behind them stays out. */
#pragma once

#include "decode_cache.h"
#include "function.h"

/* The rest of a larger function is left out. oneDNN's largest kernels have 275 KB. */
enum { NO_STEP = UINT16_MAX, MOST_LISTED_BYTES = 1 << 19, MOST_LISTED_PARTS = 32 };

struct step_numbers VEC(uint16_t);

/* Starts zeroed but for `cache`. */
struct listing {
    struct decode_cache *cache;
    struct code parts[MOST_LISTED_PARTS];
    uint32_t part_starts[MOST_LISTED_PARTS + 1]; /* as positions */
    size_t part_count;

    /* First come the steps that the entry leads to, depth first. Then come the islands: code that only
     * a table, an exception or another function leads to. */
    struct VEC(struct step) steps;
    size_t reached;
    struct step_numbers islands;   /* the first step of each */
    struct step_numbers referrers; /* those that call, jump, or have TRAIT_CONSTANT or TRAIT_SLOT */
    struct step_numbers at;        /* by position: the step that starts there, or NO_STEP */
    uint64_t shapes;               /* a hash of all steps' shapes, whatever their order */
    unsigned shaped;               /* how many steps have one */
    unsigned traits;               /* of all steps */
    unsigned flows;                /* a bit for each enum flow among them */
    bool has_loop;

    struct step_numbers path, pending;
    uint64_t identity; /* of the body, often asked about twice in a row; 0 if there is none */
};

/* Lists `body`, whose bytes must outlive its use. Returns 0 or -ENOMEM. */
int listing_read(struct listing *listing, struct body body);
void listing_free(struct listing *listing);

/* Whether all it does is pass control on, in a few steps. */
bool listing_is_stub(const struct listing *listing);

/* The part that holds `address`, or NULL. */
const struct code *listing_part_at(const struct listing *listing, uint64_t address);

/* The part that holds `position`, and the offset in it. */
const struct code *listing_locate(const struct listing *listing, uint32_t position, size_t *offset);
