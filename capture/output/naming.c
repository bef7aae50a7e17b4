/* A function's name is a hint's, else the runtime's, else a learned path's, else the scanner's, which is only
 * made if need be. */
#include "capture/output/naming.h"

#include "capture/output/revise.h"
#include "capture/output/throttle.h"

enum {
    TWIN_LIMIT = 256, /* numbering one looks at each of the others */
    /* More small functions than this with one fingerprint are stubs, which one name serves better. */
    SMALL_TWIN_LIMIT = 32,
    SMALL_TWIN = 64,
};

/* The live function at `address`, if it has this fingerprint. */
static const struct function *shaped_at(const struct code_naming *naming, uint64_t address,
                                        uint64_t fingerprint)
{
    const struct range_entry *entry = rangemap_at(&naming->records->table.pieces, address);
    const struct function *function = entry ? ((struct piece *)entry->pointer)->function : NULL;
    return function && function->fingerprint == fingerprint ? function : NULL;
}

static void drop_dead_twins(struct code_naming *naming)
{
    struct rangemap *twins = &naming->twins;
    const struct range_entry *entry;
    for (uint64_t key = 0; (entry = rangemap_from(twins, key)); key++) {
        key = entry->range.start;
        if (!shaped_at(naming, entry->number, key / TWIN_LIMIT))
            rangemap_remove(twins, key);
    }
}

/* Numbers, from 0, the live functions that were compiled apart to one shape. A moved copy keeps its number.
 */
static unsigned number_twin(struct code_naming *naming, const struct function *function,
                            struct code entry_part)
{
    uint64_t address = entry_part.address,
             limit = entry_part.size < SMALL_TWIN ? SMALL_TWIN_LIMIT : TWIN_LIMIT;
    struct rangemap *twins = &naming->twins;
    if (twins->count > 2 * naming->records->table.pieces.count + TWIN_LIMIT)
        drop_dead_twins(naming);
    uint64_t first = function->fingerprint * TWIN_LIMIT, vacant = first;
    rangemap_each (entry, twins, ((struct range){first, first + limit})) {
        const struct function *twin = shaped_at(naming, entry->number, function->fingerprint);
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

static void describe(struct code_naming *naming, const struct load *load, struct body body)
{
    struct function *function = load->function;
    struct bytes *name = &naming->records->scratch;
    name->count = 0;
    if (function_describe(naming->records->decoder, body, &naming->records->around, load->origin,
                          &function->fingerprint, name))
        return;
    unsigned twin = function->tag ? number_twin(naming, function, body.parts[0]) : 0;
    if (twin)
        bytes_printf(name, " #%u", twin + 1);
    size_t raw = name->count;
    /* Symbols and strings in it are the host's. */
    if (!vec_reserve(name, raw + 1) && !name_clean(name, (struct text){(const char *)name->items, raw}))
        function->name = mem_copy(name->items + raw, name->count - raw);
}

/* Whether another live function has the fingerprint, too, or ever did. */
static bool is_shared(struct code_naming *naming, const struct function *function, uint64_t address)
{
    struct shape_holders *holders = &naming->holders;
    const struct shape_holder *earlier = shape_holders_only(holders, function->fingerprint);
    const struct function *other =
        earlier ? shaped_at(naming, earlier->address, function->fingerprint) : NULL;
    struct shape_holder holder = {address, function->tag};
    naming->stale |=
        shape_holders_add(holders, function->fingerprint, holder, !other || other == function) > 0;
    return shape_is_shared(holders, function->fingerprint);
}

/* Sets the function's `hinted`. Of `body`, only the first bytes count once the fingerprint is known. */
static void match_hints(struct code_naming *naming, struct function *function, struct body body)
{
    struct hint_match match = {0};
    if (naming->hints->shapes && function->namer != NAMED_BY_ADDRESS_HINT) {
        if (function->fingerprint == NO_FINGERPRINT)
            function->fingerprint = function_fingerprint(naming->records->decoder, body);
        match = hints_match(naming->hints->shapes, function->fingerprint, body.parts[0]);
    }
    if (!match.name && !function->hinted)
        return;
    bool shared =
        match.name && match.kind == HINT_FINGERPRINT && is_shared(naming, function, body.parts[0].address);
    struct bytes *name = &naming->records->scratch;
    name->count = 0;
    if (match.name && hint_put_name(name, match, shared))
        return;
    if (match.name && function->hinted && !strcmp(function->hinted, (const char *)name->items))
        return;
    mem_free(function->hinted);
    function->hinted = match.name ? mem_copy(name->items, name->count) : NULL;
    function->version++;
}

const char *naming_choose(struct code_naming *naming, const struct load *load, struct body body)
{
    struct function *function = load->function;
    bool first = !function->name;
    if (first)
        describe(naming, load, body);
    if (first || load->role == JITDUMP_ENTRY)
        match_hints(naming, function, body);
    return function->hinted ?: function->name ?: "jit_unnamed";
}

static void match_live(struct code_naming *naming, struct range range, struct function *function)
{
    size_t size = range_size(range);
    if (function->fingerprint != NO_FINGERPRINT)
        size = MIN(size, HINT_PATTERN_LIMIT);
    uint8_t *bytes = mem_alloc(size);
    if (!bytes)
        return;
    tracker_read(naming->records->tracker, (struct range){range.start, range.start + size}, bytes);
    match_hints(naming, function, (struct body){&(struct code){range.start, bytes, size}, 1});
    mem_free(bytes);
}

void naming_write_renamed(struct code_naming *naming)
{
    const struct rangemap *pieces = &naming->records->table.pieces;
    const struct range_entry *entry;
    for (struct range range = {0, 0}; (entry = rangemap_from(pieces, range.end));) {
        const struct piece *piece = entry->pointer;
        range = entry->range;
        if (piece->version != piece->function->version)
            records_renew(naming->records, range);
    }
}

static void rename_live(struct code_naming *naming)
{
    const struct rangemap *pieces = &naming->records->table.pieces;
    /* A second round marks the first holder of a fingerprint that turned out to be shared. */
    while (naming->stale) {
        naming->stale = false;
        rangemap_each (entry, pieces, ALL_ADDRESSES) {
            const struct piece *piece = entry->pointer;
            if (!piece->load && piece->role == JITDUMP_ENTRY)
                match_live(naming, entry->range, piece->function);
        }
    }
    naming_write_renamed(naming);
}

uint64_t naming_catch_up(struct code_naming *naming, uint64_t now, bool final)
{
    naming->stale |= naming->hints->has_new_shapes;
    naming->hints->has_new_shapes = false;
    if (!naming->stale && !naming->hints->addresses->orphans.ranges.count)
        return NEVER;
    if (!final && now < naming->next_pass)
        return naming->next_pass;
    uint64_t begun = throttle_begin(naming->records->target);
    bool dead_too =
        (naming->stale && naming->records->table.has_dead) || naming->hints->addresses->orphans.ranges.count;
    if (naming->stale)
        rename_live(naming);
    if (dead_too)
        revise_dump(naming->hints, naming->unwind);
    naming->next_pass = throttle_end(naming->records->target, begun);
    return NEVER;
}

void naming_free(struct code_naming *naming)
{
    shape_holders_free(&naming->holders);
    rangemap_free(&naming->twins);
}
