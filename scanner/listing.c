/* Follows control through a function, then looks for code in what is left.
 * The order of the steps goes into fingerprints: see FINGERPRINT_VERSION. */
#include "listing.h"

#include "hash.h"

enum {
    /* One byte of data in 40 is a return, a jump or a trap; data seldom leads up to one as code does. */
    SHORTEST_ISLAND = 3,
    /* Dispatch stubs load a few words, test one, and jump. */
    LONGEST_STUB = 8,
    /* Scratch memory beyond what a function of this size needs is given back. */
    LARGEST_KEPT = 1 << 16,
};

#define NO_POSITION UINT32_MAX

const struct code *listing_part_at(const struct listing *listing, uint64_t address)
{
    for (size_t i = 0; i < listing->part_count; i++)
        if (address - listing->parts[i].address < listing->parts[i].size)
            return &listing->parts[i];
    return NULL;
}

const struct code *listing_locate(const struct listing *listing, uint32_t position, size_t *offset)
{
    size_t part = 0;
    while (position >= listing->part_starts[part + 1])
        part++;
    *offset = position - listing->part_starts[part];
    return &listing->parts[part];
}

static uint32_t position_of(const struct listing *listing, uint64_t address)
{
    const struct code *part = listing_part_at(listing, address);
    return part ? listing->part_starts[part - listing->parts] + (address - part->address) : NO_POSITION;
}

static bool falls_through(unsigned flow)
{
    return 1 << flow & (1 << FLOW_NEXT | 1 << FLOW_BRANCH | 1 << FLOW_CALL | 1 << FLOW_INDIRECT_CALL);
}

static bool is_data(const struct step *step)
{
    return step->insn.flow == FLOW_INVALID || step->insn.flags & INSN_UNLIKELY;
}

/* Takes back the steps from `first` on. */
static void truncate_steps(struct listing *listing, size_t first)
{
    while (listing->steps.count > first)
        listing->at.items[listing->steps.items[--listing->steps.count].position] = NO_STEP;
    while (listing->pending.count && listing->pending.items[listing->pending.count - 1] >= first)
        listing->pending.count--;
}

/* Notes another way to a step. If the step is on the path that led here, that closes a loop. */
static uint16_t join(struct listing *listing, uint16_t number, size_t depth)
{
    struct step *step = &listing->steps.items[number];
    step->traits |= TRAIT_JOIN;
    listing->has_loop |= step->depth < depth && listing->path.items[step->depth] == number;
    return number;
}

/* A run ran into data: a call did not return, or the run was none. Returns whether any of it is left. */
static bool end_before_data(struct listing *listing, size_t first, bool is_certain)
{
    size_t end = listing->steps.count;
    while (end > first && !insn_is_call(listing->steps.items[end - 1].insn))
        end--;
    truncate_steps(listing, !is_certain ? first : end > first ? end : listing->steps.count);
    if (listing->steps.count == first)
        return false;
    listing->steps.items[listing->steps.count - 1].next = NO_STEP;
    return true;
}

/* Lists the steps from `*position` for as long as control falls through, and moves `*position` behind
 * them. Returns the first, or NO_STEP. */
static uint16_t read_run(struct listing *listing, uint32_t *position, size_t depth, bool is_certain)
{
    size_t offset, first = listing->steps.count, number = first, room = MIN(listing->steps.capacity, NO_STEP);
    const struct code *part = listing_locate(listing, *position, &offset);
    uint32_t start = *position - offset;
    uint16_t *at = listing->at.items + start;
    struct step *step = listing->steps.items + first;
    uint16_t *path = listing->path.items, *pending = listing->pending.items + listing->pending.count;
    bool goes_on = true;
    for (; number < room; step++) {
        size_t here = offset;
        offset += listing->cache->isa->examine(listing->cache, part, here, step);
        unsigned flow = step->insn.flow;
        if (is_data(step))
            break;
        step->position = start + here;
        step->next = number + 1;
        step->branch = NO_STEP;
        step->depth = depth;
        at[here] = path[depth++] = *pending = number++;
        pending += flow == FLOW_BRANCH || flow == FLOW_JUMP;
        if (!falls_through(flow) || offset >= part->size || at[offset] != NO_STEP) {
            goes_on = false;
            break;
        }
    }
    listing->pending.count = pending - listing->pending.items;
    listing->steps.count = number;
    *position = start + offset;
    if (goes_on)
        return end_before_data(listing, first, is_certain) ? first : NO_STEP;
    step->next =
        falls_through(step->insn.flow) && offset < part->size ? join(listing, at[offset], depth) : NO_STEP;
    return first;
}

static void follow_branches(struct listing *listing)
{
    while (listing->pending.count) {
        struct step *step = &listing->steps.items[listing->pending.items[--listing->pending.count]];
        uint32_t position = position_of(listing, step->insn.target);
        if (position == NO_POSITION)
            continue;
        uint16_t known = listing->at.items[position];
        step->branch = known != NO_STEP ? join(listing, known, step->depth + 1)
                                        : read_run(listing, &position, step->depth + 1, true);
    }
}

static bool is_padding(const struct step *step)
{
    return step->insn.flags & INSN_NOP || step->insn.flow == FLOW_TRAP;
}

/* Whether the last run, from `first`, is unlikely to be data. */
static bool is_island(const struct listing *listing, uint16_t first)
{
    const struct step *last = &listing->steps.items[listing->steps.count - 1];
    if (falls_through(last->insn.flow) && last->next == NO_STEP)
        return false;
    return listing->steps.count - first >= SHORTEST_ISLAND ||
           (last->insn.flow == FLOW_JUMP && listing_part_at(listing, last->insn.target));
}

/* Tries for an island at `position`. Returns where to go on looking. */
static uint32_t read_island(struct listing *listing, uint32_t position)
{
    size_t offset;
    struct step first;
    const struct code *part = listing_locate(listing, position, &offset);
    listing->cache->isa->examine(listing->cache, part, offset, &first);
    if (is_padding(&first))
        return position + first.insn.size;
    uint16_t start = read_run(listing, &position, 0, false);
    if (start == NO_STEP) {
        /* Data: no guess at where it ends is as good as the next step that is known. */
        uint32_t end = listing->part_starts[part - listing->parts + 1];
        while (position < end && listing->at.items[position] == NO_STEP)
            position++;
        return position;
    }
    if (!is_island(listing, start)) {
        truncate_steps(listing, start);
        return position;
    }
    listing->islands.items[listing->islands.count++] = start;
    follow_branches(listing);
    return position;
}

static void read_islands(struct listing *listing)
{
    for (uint32_t position = 0; position < listing->at.count && listing->steps.count < NO_STEP;) {
        uint16_t number = listing->at.items[position];
        if (number == NO_STEP) {
            position = read_island(listing, position);
            continue;
        }
        const struct step *step = &listing->steps.items[number];
        while (step->next == ++number)
            step++;
        position = step->position + step->insn.size;
    }
}

/* Returns the identity of the parts, which is not 0. */
static uint64_t take_parts(struct listing *listing, struct body body)
{
    uint64_t identity = 0;
    listing->part_count = MIN(body.count, MOST_LISTED_PARTS);
    for (size_t i = 0; i < listing->part_count; i++) {
        struct code *part = &listing->parts[i];
        *part = body.parts[i];
        part->size = MIN(part->size, MOST_LISTED_BYTES - listing->part_starts[i]);
        listing->part_starts[i + 1] = listing->part_starts[i] + part->size;
        identity = shape_mix(shape_mix(identity, part->address), hash_bytes(part->bytes, part->size));
    }
    return identity | 1;
}

/* Makes all the room at once, so that reading cannot fail. Pages that stay unused cost nothing. */
static int make_room(struct listing *listing, size_t size)
{
    /* Growing would copy, and so touch, all the room that was made before. */
    if (size >= listing->at.capacity || (listing->at.capacity > LARGEST_KEPT && size <= LARGEST_KEPT / 2))
        listing_free(listing);
    size_t steps = MIN(size + 1, NO_STEP);
    listing->steps.count = listing->islands.count = listing->referrers.count = listing->at.count = 0;
    if (vec_reserve(&listing->steps, steps) || vec_reserve(&listing->islands, steps) ||
        vec_reserve(&listing->path, steps) || vec_reserve(&listing->pending, steps) ||
        vec_reserve(&listing->referrers, steps) || vec_reserve(&listing->at, size + 1))
        return -ENOMEM;
    memset(listing->at.items, 0xff, (size + 1) * sizeof *listing->at.items);
    listing->at.count = size;
    return 0;
}

static void sum_up(struct listing *listing)
{
    uint64_t shapes = 0;
    unsigned shaped = 0, traits = 0, flows = 0;
    uint16_t *referrer = listing->referrers.items;
    vec_each (step, &listing->steps) {
        shapes += shape_mix(0, step->shape);
        shaped += step->shape != 0;
        traits |= step->traits;
        flows |= 1 << step->insn.flow;
        *referrer = step - listing->steps.items;
        referrer += ((step->traits & (TRAIT_CONSTANT | TRAIT_SLOT)) |
                     (1 << step->insn.flow & (1 << FLOW_CALL | 1 << FLOW_JUMP))) != 0;
    }
    listing->referrers.count = referrer - listing->referrers.items;
    listing->shapes = shapes;
    listing->shaped = shaped;
    listing->traits = traits;
    listing->flows = flows;
}

int listing_read(struct listing *listing, struct body body)
{
    uint64_t identity = take_parts(listing, body);
    if (identity == listing->identity)
        return 0;
    listing->identity = 0;
    uint32_t size = listing->part_starts[listing->part_count], entry = 0;
    if (make_room(listing, size))
        return -ENOMEM;
    listing->has_loop = false;
    if (size)
        read_run(listing, &entry, 0, true);
    follow_branches(listing);
    listing->reached = listing->steps.count;
    read_islands(listing);
    sum_up(listing);
    listing->identity = identity;
    return 0;
}

bool listing_is_stub(const struct listing *listing)
{
    if (listing->reached > LONGEST_STUB || listing->has_loop)
        return false;
    bool jumps = false;
    for (size_t i = 0; i < listing->reached; i++) {
        const struct step *step = &listing->steps.items[i];
        if (step->insn.flow == FLOW_RETURN || insn_is_call(step->insn))
            return false;
        jumps |= step->insn.flow == FLOW_INDIRECT_JUMP ||
                 (step->insn.flow == FLOW_JUMP && step->branch == NO_STEP);
    }
    return jumps;
}

void listing_free(struct listing *listing)
{
    vec_free(&listing->steps);
    vec_free(&listing->islands);
    vec_free(&listing->referrers);
    vec_free(&listing->at);
    vec_free(&listing->path);
    vec_free(&listing->pending);
    listing->identity = 0;
}
