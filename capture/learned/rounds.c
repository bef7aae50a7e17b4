/* Only resident pages are read, so that a search makes the host no larger. */
#include "capture/learned/rounds.h"

#include <sys/mman.h>

enum {
    CHUNK = 64 * 1024,
    /* A chunk is read in every round after a new record, then in every other, and then in every eighth. */
    HOT_READS = 4,
    WARM_READS = 12,
    COLD_PERIOD = 8,
    RETRY_ROUNDS = 32,
    STRIDE = 64 << 20,       /* of address space for one question about residency */
    STRIDE_COST = 16 * 1024, /* that takes as long as reading this many bytes */
    MOST_CHUNKS = 1 << 20,
};

#define ADDRESS_SPACE (UINT64_C(1) << 48)

union chunk_state {
    uint64_t number;
    struct {
        uint32_t resident; /* the most bytes in one stretch so far */
        uint32_t heat;     /* reads that are left until it is cold */
    };
};

struct pass {
    struct search_rounds *rounds;
    struct record_finder *finder;
    uint64_t budget;
    bool reads_all;
};

void rounds_restart(struct search_rounds *rounds, const struct record_finder *finder)
{
    rounds->last = rounds->number + (finder_steps_back(finder) ? 2 : 1) * (uint64_t)COLD_PERIOD;
}

void rounds_note_record(struct search_rounds *rounds, uint64_t address)
{
    uint64_t chunk = align_down(address, CHUNK);
    for (uint64_t near = chunk - CHUNK; near <= chunk + CHUNK; near += CHUNK) {
        struct hashmap_entry *entry = hashmap_find(&rounds->chunks, near);
        union chunk_state state = {entry ? entry->number : 0};
        state.heat = HOT_READS + WARM_READS;
        hashmap_put(&rounds->chunks, (struct hashmap_entry){near, .number = state.number});
    }
}

/* `pages` lie in one chunk. */
static bool is_due(struct search_rounds *rounds, struct range pages)
{
    struct hashmap_entry *entry = hashmap_add(&rounds->chunks, align_down(pages.start, CHUNK));
    union chunk_state state = {entry ? entry->number : 0};
    unsigned period = state.heat > WARM_READS ? 1 : state.heat ? 2 : COLD_PERIOD;
    bool has_grown = range_size(pages) > state.resident;
    if (!has_grown && (rounds->number + pages.start / CHUNK) % period)
        return false;
    state.resident = MAX(state.resident, range_size(pages));
    state.heat = has_grown ? MAX(state.heat, 1) : state.heat - (state.heat > 0);
    if (entry)
        entry->number = state.number;
    return true;
}

static void note_resident(void *context, struct range pages)
{
    vec_push((struct ranges *)context, pages);
}

/* Moves the cursor through `range`, which is in one mapping, as far as the budget lasts. */
static void search(struct pass *pass, struct range range)
{
    struct search_rounds *rounds = pass->rounds;
    struct target *target = pass->finder->target;
    rounds->resident.count = 0;
    target->calls->resident(target, range, note_resident, &rounds->resident);
    vec_each (run, &rounds->resident) {
        for (rounds->cursor = run->start; rounds->cursor < run->end;) {
            struct range pages = {rounds->cursor, MIN(run->end, align_up(rounds->cursor + 1, CHUNK))};
            rounds->cursor = pages.end;
            if (!is_due(rounds, pages) && !pass->reads_all)
                continue;
            finder_read(pass->finder, pages);
            if (!(pass->budget -= MIN(range_size(pages), pass->budget)))
                return;
        }
    }
    pass->budget -= MIN(STRIDE_COST, pass->budget);
    rounds->cursor = range.end;
}

/* Returns whether it came to the round's end. */
static bool go_on(struct pass *pass)
{
    struct search_rounds *rounds = pass->rounds;
    struct mapping mapping;
    while (target_find_mapping(pass->finder->target, rounds->cursor, PROT_WRITE, &mapping) &&
           mapping.range.start < ADDRESS_SPACE) {
        if (!pass->budget)
            return false;
        uint64_t start = MAX(rounds->cursor, mapping.range.start);
        if (mapping_may_have_records(&mapping))
            search(pass, (struct range){start, MIN(mapping.range.end, start + STRIDE)});
        else
            rounds->cursor = mapping.range.end;
    }
    rounds->cursor = 0;
    if (rounds->number++ % RETRY_ROUNDS == 0)
        finder_retry(pass->finder);
    if (rounds->chunks.count > MOST_CHUNKS)
        hashmap_free(&rounds->chunks);
    return true;
}

/* Returns whether there is memory to search. */
static bool prepare(struct record_finder *finder)
{
    if ((!finder_has_anchor(finder, ANCHOR_POINTER) && !finder_has_anchor(finder, ANCHOR_OFFSET)) ||
        target_refresh_mappings(finder->target))
        return false;
    finder_find_regions(finder);
    return true;
}

bool rounds_pass(struct search_rounds *rounds, struct record_finder *finder, uint64_t budget)
{
    if (!prepare(finder))
        return true;
    go_on(&(struct pass){rounds, finder, budget, false});
    return rounds->number > rounds->last;
}

bool rounds_finish(struct search_rounds *rounds, struct record_finder *finder, uint64_t budget)
{
    struct pass pass = {rounds, finder, budget, true};
    if (!prepare(finder))
        return true;
    finder_retry(finder);
    rounds->cursor = 0;
    return go_on(&pass) && (!finder_steps_back(finder) || go_on(&pass));
}

void rounds_free(struct search_rounds *rounds)
{
    hashmap_free(&rounds->chunks);
    vec_free(&rounds->resident);
}
