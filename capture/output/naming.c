/* A function's name is a hint's, else the runtime's, else the scanner's, which is only made if need be. */
#include "capture/output/state.h"

#include "capture/output/throttle.h"

enum {
    TWIN_LIMIT = 256, /* numbering one takes a look at each of the others */
    /* More small functions than this with one fingerprint are stubs, which one name serves better. */
    SMALL_TWIN_LIMIT = 32,
    SMALL_TWIN = 64,
};

/* The live function at `address`, if it has this fingerprint. */
static const struct function *shaped_at(const struct output_state *output, uint64_t address,
                                        uint64_t fingerprint)
{
    const struct range_entry *entry = rangemap_at(&output->table.pieces, address);
    const struct function *function = entry ? ((struct piece *)entry->pointer)->function : NULL;
    return function && function->fingerprint == fingerprint ? function : NULL;
}

static void drop_dead_twins(struct output_state *output)
{
    struct rangemap *twins = &output->naming.twins;
    const struct range_entry *entry;
    for (uint64_t key = 0; (entry = rangemap_from(twins, key)); key++) {
        key = entry->range.start;
        if (!shaped_at(output, entry->number, key / TWIN_LIMIT))
            rangemap_remove(twins, key);
    }
}

/* Numbers, from 0, the live functions that were compiled apart to one shape. A moved copy keeps its number.
 */
static unsigned number_twin(struct output_state *output, const struct function *function,
                            struct code entry_part)
{
    uint64_t address = entry_part.address,
             limit = entry_part.size < SMALL_TWIN ? SMALL_TWIN_LIMIT : TWIN_LIMIT;
    struct rangemap *twins = &output->naming.twins;
    if (twins->count > 2 * output->table.pieces.count + TWIN_LIMIT)
        drop_dead_twins(output);
    uint64_t first = function->fingerprint * TWIN_LIMIT, vacant = first;
    rangemap_each (entry, twins, ((struct range){first, first + limit})) {
        const struct function *twin = shaped_at(output, entry->number, function->fingerprint);
        if (twin && twin != function && twin->tag == function->tag) {
            entry->number = address;
            return entry->range.start - first;
        }
        if (twin && twin != function && entry->range.start == vacant)
            vacant++;
    }
    if (vacant == first + limit)
        return 0;
    rangemap_assign(twins, (struct range_entry){.range = {vacant, vacant + 1}, .number = address});
    return vacant - first;
}

static void describe(struct output_state *output, const struct load *load, struct body body)
{
    struct function *function = load->function;
    struct bytes *name = &output->scratch;
    name->count = 0;
    if (function_describe(output->decoder, body, &output->around, load->origin, &function->fingerprint, name))
        return;
    unsigned twin = function->tag ? number_twin(output, function, body.parts[0]) : 0;
    if (twin)
        bytes_printf(name, " #%u", twin + 1);
    size_t raw = name->count;
    /* Symbols and strings in it are the host's. */
    if (!vec_reserve(name, raw + 1) && !name_clean(name, (struct text){(const char *)name->items, raw}))
        function->name = mem_copy(name->items + raw, name->count - raw);
}

/* Whether another live function has the fingerprint, too, or ever did. */
static bool is_shared(struct output_state *output, const struct function *function, uint64_t address)
{
    struct shape_holders *holders = &output->naming.holders;
    const struct shape_holder *earlier = shape_holders_only(holders, function->fingerprint);
    const struct function *other =
        earlier ? shaped_at(output, earlier->address, function->fingerprint) : NULL;
    struct shape_holder holder = {address, function->tag};
    output->naming.stale |=
        shape_holders_add(holders, function->fingerprint, holder, !other || other == function) > 0;
    return shape_is_shared(holders, function->fingerprint);
}

/* Sets the function's `hinted`. Of `body`, only the first bytes count once the fingerprint is known. */
static void match_hints(struct output_state *output, struct function *function, struct body body)
{
    struct hint_match match = {0};
    if (output->hints.shapes && function->namer != NAMED_BY_ADDRESS_HINT) {
        if (function->fingerprint == NO_FINGERPRINT)
            function->fingerprint = function_fingerprint(output->decoder, body);
        match = hints_match(output->hints.shapes, function->fingerprint, body.parts[0]);
    }
    if (!match.name && !function->hinted)
        return;
    bool shared =
        match.name && match.kind == HINT_FINGERPRINT && is_shared(output, function, body.parts[0].address);
    struct bytes *name = &output->scratch;
    name->count = 0;
    if (match.name && hint_put_name(name, match, shared))
        return;
    if (match.name && function->hinted && !strcmp(function->hinted, (const char *)name->items))
        return;
    mem_free(function->hinted);
    function->hinted = match.name ? mem_copy(name->items, name->count) : NULL;
    function->version++;
}

const char *naming_choose(struct output_state *output, const struct load *load, struct body body)
{
    struct function *function = load->function;
    bool first = !function->name;
    if (first)
        describe(output, load, body);
    if (first || load->role == JITDUMP_ENTRY)
        match_hints(output, function, body);
    return function->hinted ?: function->name ?: "jit_unnamed";
}

static void match_live(struct output_state *output, struct range range, struct function *function)
{
    size_t size = range_size(range);
    if (function->fingerprint != NO_FINGERPRINT)
        size = MIN(size, HINT_PATTERN_LIMIT);
    uint8_t *bytes = mem_alloc(size);
    if (!bytes)
        return;
    tracker_read(output->tracker, (struct range){range.start, range.start + size}, bytes);
    match_hints(output, function, (struct body){&(struct code){range.start, bytes, size}, 1});
    mem_free(bytes);
}

static void rename_live(struct output_state *output)
{
    const struct rangemap *pieces = &output->table.pieces;
    /* A second round marks the first holder of a fingerprint that turned out to be shared. */
    while (output->naming.stale) {
        output->naming.stale = false;
        rangemap_each (entry, pieces, ALL_ADDRESSES) {
            const struct piece *piece = entry->pointer;
            if (!piece->load && piece->role == JITDUMP_ENTRY)
                match_live(output, entry->range, piece->function);
        }
    }
    const struct range_entry *entry;
    for (struct range range = {0, 0}; (entry = rangemap_from(pieces, range.end));) {
        const struct piece *piece = entry->pointer;
        range = entry->range;
        if (piece->version != piece->function->version)
            records_renew(output, range);
    }
}

uint64_t naming_catch_up(struct output_state *output, uint64_t now, bool final)
{
    struct naming *naming = &output->naming;
    if (!naming->stale && !output->hints.orphans.ranges.count)
        return NEVER;
    if (!final && now < naming->next_pass)
        return naming->next_pass;
    uint64_t begun = throttle_begin(output->target);
    bool dead_too = (naming->stale && output->table.has_dead) || output->hints.orphans.ranges.count;
    if (naming->stale)
        rename_live(output);
    if (dead_too)
        revise_dump(output);
    naming->next_pass = throttle_end(output->target, begun);
    return NEVER;
}
