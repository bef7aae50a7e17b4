/* Compares the old and the new bytes of a function, instruction by instruction. */
#include "patch.h"

enum {
    SITE_LIMIT = 16,       /* the longest single site: an inline cache's constant and call take 15 bytes */
    FOREIGN_LIMIT = 32,    /* other changed bytes that a function survives, such as a free-list header */
    SMALL_FUNCTION = 1024, /* up to here, one changed constant makes another function */
    SYNC_DISTANCE = 48,    /* variable-length decoding finds its footing within a few instructions */
    LONGEST_INSN = 16,
    COMPARED_LIMIT = 256,
};

/* Both versions of the bytes around a change. */
struct patch_bytes {
    struct code old, new;
    uint8_t bytes[2][SYNC_DISTANCE + COMPARED_LIMIT + LONGEST_INSN];
};

/* Sizes of the changed instructions, by kind. */
struct patch_tally {
    size_t sites;        /* became or ceased to be a branch, a call, a trap or a nop, or got another target */
    size_t constants;    /* differ in what the fingerprint leaves out */
    size_t edits;        /* compute something else */
    size_t scribbles;    /* are no instructions */
    bool shifted;        /* instructions no longer start where they did */
    struct range extent; /* from the first to the last */
};

static void read_versions(const struct patch_context *context, struct range function, struct code snapshot,
                          struct range changed, struct patch_bytes *out)
{
    size_t unit = context->reader.evidence ? context->reader.evidence->unit : 1;
    size_t back = MIN(changed.start - function.start, SYNC_DISTANCE - unit);
    struct range range = {align_down(changed.start - back, unit),
                          MIN(changed.end, changed.start + COMPARED_LIMIT) + LONGEST_INSN};
    struct range fed = range_clip(range, code_range(snapshot));
    shadow_read(context->shadow, range, out->bytes[0]);
    memcpy(out->bytes[1], out->bytes[0], range_size(range));
    memcpy(out->bytes[1] + (fed.start - range.start), snapshot.bytes + (fed.start - snapshot.address),
           range_size(fed));
    out->old = (struct code){range.start, out->bytes[0], range_size(range)};
    out->new = (struct code){range.start, out->bytes[1], range_size(range)};
}

/* Whether runtimes write such an instruction over others, or keep a place with it. */
static bool is_cover(struct insn insn)
{
    return !insn_is_bad(insn) && (insn.flow == FLOW_JUMP || insn.flow == FLOW_INDIRECT_JUMP ||
                                  insn.flow == FLOW_TRAP || insn_is_call(insn) || insn.flags & INSN_NOP);
}

static uint64_t fingerprint_at(struct decoder *decoder, struct code code, size_t offset, size_t size)
{
    struct code insn = {code.address + offset, code.bytes + offset, size};
    return function_fingerprint(decoder, (struct body){&insn, 1});
}

/* Whether only the last bytes of an instruction changed, from zeros: a field left open, for when it is known.
 */
static bool was_blank(const struct patch_bytes *both, size_t offset, size_t size)
{
    enum { FIELD = 4 };
    return size > FIELD && !memcmp(both->old.bytes + offset, both->new.bytes + offset, size - FIELD) &&
           !both->old.bytes[offset + size - 1] && probe_run(both->old, offset + size - FIELD, FIELD) == FIELD;
}

/* Counts the instruction at `offset`, which has changed, and returns how far to go on. */
static size_t count_change(struct decoder *decoder, const struct patch_bytes *both, size_t offset,
                           struct insn new, struct patch_tally *tally)
{
    struct insn old = decoder_next(decoder, both->old, offset);
    size_t size = new.size;
    if (tally->shifted && !insn_is_bad(new)) {
        tally->edits += size;
    } else if (is_cover(old) || is_cover(new) || (old.flow == FLOW_BRANCH && new.flow == FLOW_BRANCH)) {
        /* What was underneath, or is uncovered, tells where the next instruction starts. */
        size = MAX(old.size, new.size);
        tally->sites += size;
    } else if (insn_is_bad(old) || insn_is_bad(new)) {
        tally->scribbles += size;
    } else if (old.size == new.size &&
               (old.flags & new.flags &(INSN_ADDRESS | INSN_PC_OPERAND) || was_blank(both, offset, size) ||
                fingerprint_at(decoder, both->old, offset, size) ==
                    fingerprint_at(decoder, both->new, offset, size))) {
        tally->constants += size;
    } else {
        tally->edits += size;
        tally->shifted = old.size != new.size;
    }
    return size;
}

static struct patch_tally compare(const struct patch_context *context, const struct patch_bytes *both,
                                  struct range changed, bool grows)
{
    struct decoder *decoder = context->reader.decoder;
    struct patch_tally tally = {.extent = {changed.start, changed.start}};
    size_t end = MIN(changed.end - both->new.address, both->new.size - LONGEST_INSN);
    unsigned count;
    struct code before = {both->new.address, both->new.bytes, changed.start - both->new.address};
    size_t offset = skip_plain(context->reader, before, 0, &count);
    while (offset < end && tally.edits + tally.scribbles <= FOREIGN_LIMIT) {
        struct insn insn = decoder_next(decoder, both->new, offset);
        uint64_t address = both->new.address + offset;
        if (address + insn.size <= changed.start ||
            !memcmp(both->old.bytes + offset, both->new.bytes + offset, insn.size)) {
            offset += insn.size;
            continue;
        }
        tally.extent.start = MIN(tally.extent.start, address);
        if (grows && (insn.flow == FLOW_BRANCH || insn.flow == FLOW_JUMP || insn.flags & INSN_ADDRESS))
            growth_link(context->growth, address, insn.target);
        offset += count_change(decoder, both, offset, insn, &tally);
        tally.extent.end = both->new.address + offset;
    }
    return tally;
}

/* Whether all that changed became filler, or was. */
static bool is_wiped(const struct patch_bytes *both, struct range function, struct range changed)
{
    size_t offset = changed.start - both->new.address, size = MIN(range_size(changed), COMPARED_LIMIT);
    return size >= MIN(range_size(function), FOREIGN_LIMIT) &&
           (probe_run(both->new, offset, size) == size || probe_run(both->old, offset, size) == size);
}

/* For a small function whose range was given, and so never swept. */
static bool calls_nothing(const struct patch_context *context, struct range function)
{
    uint8_t bytes[SMALL_FUNCTION];
    struct code code = {function.start, bytes, range_size(function)};
    shadow_read(context->shadow, function, bytes);
    for (size_t offset = 0; offset < code.size;) {
        struct insn insn = decoder_next(context->reader.decoder, code, offset);
        if (insn_is_call(insn) || (flow_has_target(insn.flow) && !range_holds(function, insn.target)))
            return false;
        offset += insn.size;
    }
    return true;
}

static bool is_rewrite(const struct patch_context *context, struct patch_tally tally,
                       const struct range_entry *function)
{
    size_t size = range_size(function->range), foreign = tally.edits + tally.scribbles;
    if (foreign > FOREIGN_LIMIT)
        return true;
    if (function->number & (IS_MERGED | IS_GROWING) || !(foreign + tally.constants))
        return false;
    if (function->number & IS_CLOSED || (tally.edits && 2 * (foreign + tally.sites) > size))
        return true;
    if (size > SMALL_FUNCTION)
        return false;
    bool is_edited = tally.edits && !tally.scribbles && (!tally.sites || tally.shifted);
    /* Decoding may not have found its footing, and then takes one moved pointer for shifted code. */
    bool is_reshaped = is_edited && tally.shifted && range_size(tally.extent) > 2 * SITE_LIMIT;
    /* A runtime that edits a constant does not report the function again, and its name must last. */
    if (function->number & IS_SYMBOL)
        return is_reshaped || (!tally.scribbles && calls_nothing(context, function->range));
    return is_edited;
}

enum verdict patch_judge(const struct patch_context *context, const struct range_entry *function,
                         struct code snapshot, struct range *changed)
{
    struct range inside = range_clip(*changed, function->range);
    bool grows = function->number & IS_GROWING;
    bool sturdy = function->number & IS_MERGED ||
                  (range_size(function->range) > SMALL_FUNCTION && !(function->number & IS_CLOSED));
    if (!context->reader.evidence)
        return range_size(inside) > MIN(SITE_LIMIT, range_size(function->range) / 2) ? VERDICT_REWRITE
                                                                                     : VERDICT_PATCH;
    if (sturdy && !grows && range_size(inside) <= MIN(FOREIGN_LIMIT, range_size(function->range) - 1))
        return VERDICT_PATCH;

    struct patch_bytes both;
    read_versions(context, function->range, snapshot, inside, &both);
    struct patch_tally tally = compare(context, &both, inside, grows);
    if (grows && changed->end > inside.end && range_size(inside) <= SITE_LIMIT &&
        tally.extent.end >= inside.end && tally.extent.start > function->range.start) {
        changed->start = tally.extent.start;
        return VERDICT_EXTENSION;
    }
    return is_wiped(&both, function->range, inside) || is_rewrite(context, tally, function) ? VERDICT_REWRITE
                                                                                            : VERDICT_PATCH;
}
