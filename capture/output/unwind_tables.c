/* perf reads a function's unwind tables from the addresses behind its code. They go there if nothing else
 * is there. With JITSPY_UNWIND=packed the load is written at a reserved address, and moved into place. */
#include "capture/output/unwind_tables.h"

#include "capture/output/coverage.h"
#include "ehframe.h"
#include "os/machine.h"
#include "os/maps.h"
#include "os/sys.h"

#include <sys/mman.h>

enum {
    TABLE_AREA_SIZE = 16 << 20,
    TABLE_AREA_REACH = 0x7f000000, /* the tables hold signed 32-bit distances */
    LOWEST_TABLE_AREA = 1 << 20,
    TABLE_AREA_ALIGNMENT = 16,
    SMALLEST_TABLES = 64,
};

static bool reserve(struct range range)
{
    /* Without MAP_FIXED the kernel takes the address only if it is still free. */
    long address = sys(SYS_mmap, range.start, range_size(range), PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (address >= 0 && (uint64_t)address != range.start)
        sys_unmap((void *)address, range_size(range));
    return (uint64_t)address == range.start;
}

/* The middle of the widest gap in reach: there it is the least in the way of a heap or a stack that grows. */
static struct range find_table_area(uint64_t code)
{
    struct maps maps = {0};
    struct range reach = {MAX(code, TABLE_AREA_REACH / 2 + LOWEST_TABLE_AREA) - TABLE_AREA_REACH / 2, code},
                 widest = {0, 0};
    for (int round = 0; round < 2 && range_size(widest) < TABLE_AREA_SIZE && !maps_read(&maps); round++) {
        uint64_t end = 0;
        vec_each (mapping, &maps.mappings) {
            struct range gap = {end, mapping->range.start};
            if (range_overlaps(gap, reach) && range_size(range_clip(gap, reach)) > range_size(widest))
                widest = range_clip(gap, reach);
            end = mapping->range.end;
        }
        reach.start = MAX(code, TABLE_AREA_REACH + LOWEST_TABLE_AREA) - TABLE_AREA_REACH;
    }
    maps_free(&maps);
    /* .NET reserves all addresses below its code, but for what alignment leaves: at times a few pages. */
    uint64_t size = MIN(align_down(range_size(widest) / 2, sys_page_size()), (uint64_t)TABLE_AREA_SIZE);
    uint64_t start = align_up(widest.start + (range_size(widest) - size) / 2, sys_page_size());
    return (struct range){start, start + size};
}

/* An unused address below `code` with `size` bytes behind it, or 0. */
static uint64_t take_table_area(struct unwind_tables *unwind, struct range code, uint64_t size)
{
    size = align_up(size, TABLE_AREA_ALIGNMENT);
    vec_each (area, &unwind->table_areas)
        if (area->range.end <= code.start && code.end - area->next < TABLE_AREA_REACH &&
            area->range.end - area->next >= size)
            return (area->next += size) - size;
    if (size > TABLE_AREA_SIZE / 2 || rangemap_overlap(&unwind->no_table_area, code))
        return 0;
    struct range range = find_table_area(code.start);
    if (range_size(range) >= size && !vec_reserve(&unwind->table_areas, 1) && reserve(range)) {
        vec_push(&unwind->table_areas, ((struct table_area){range, range.start + size}));
        return range.start;
    }
    coverage_add(&unwind->no_table_area, (struct range){align_down(code.start, TABLE_AREA_SIZE),
                                                        align_up(code.end, TABLE_AREA_SIZE)});
    return 0;
}

static bool is_free(const struct unwind_tables *unwind, struct range tail)
{
    const struct surroundings *around = &unwind->records->around;
    bool leaves_page = (tail.start - 1) / TRACKER_PAGE != (tail.end - 1) / TRACKER_PAGE;
    return !rangemap_overlap(&unwind->records->table.pieces, tail) &&
           !rangemap_overlap(&unwind->records->dump.coverage, tail) &&
           !rangemap_overlap(unwind->hidden, tail) &&
           !(leaves_page && (!around->is_native || around->is_native(around->context, tail.end - 1)));
}

static bool put_record(struct unwind_tables *unwind, uint64_t stamp, long header_size, bool mapped)
{
    const struct bytes *tables = &unwind->tables;
    struct jitdump_unwind record = {tables->items, tables->count, header_size, mapped ? tables->count : 0};
    return header_size > 0 && !jitdump_put_unwind(&unwind->records->dump.batch, stamp, &record);
}

static long build(struct unwind_tables *unwind, struct code code, struct frame_rules rules, uint32_t shift)
{
    unwind->tables.count = 0;
    return ehframe_put(&unwind->tables, HOST_MACHINE, code.size, rules, shift);
}

static bool put_in_table_area(struct unwind_tables *unwind, struct code code, struct frame_rules rules,
                              uint64_t stamp, struct table_place *place)
{
    if (build(unwind, code, rules, 1) < 0)
        return false;
    uint64_t address =
        take_table_area(unwind, code_range(code), ehframe_offset(code.size) + unwind->tables.count);
    if (!address || !put_record(unwind, stamp, build(unwind, code, rules, code.address - address), true))
        return false;
    *place = (struct table_place){address, 0, true};
    return true;
}

static bool put_behind(struct unwind_tables *unwind, struct code code, struct frame_rules rules,
                       uint64_t stamp, struct table_place *place)
{
    long header_size = build(unwind, code, rules, 0);
    uint64_t end = code.address + ehframe_offset(code.size) + unwind->tables.count;
    struct range tail = {code_range(code).end, end};
    if (!is_free(unwind, tail) || !put_record(unwind, stamp, header_size, true))
        return false;
    *place = (struct table_place){code.address, range_size(tail), true};
    return true;
}

void unwind_tables_put_frame_pointer(struct unwind_tables *unwind, uint64_t stamp)
{
    unwind->tables.count = 0;
    put_record(unwind, stamp, ehframe_put_empty(&unwind->tables), false);
}

/* Writes the tables of `body.parts[part]` if it needs them and they find a place. Returns its frame_kind. */
static int put_tables(struct unwind_tables *unwind, const struct function *function, struct body body,
                      size_t part, uint64_t stamp, struct table_place *place)
{
    struct code code = body.parts[part];
    unwind->rules.count = 0;
    int kind = MAX(function_unwind(unwind->records->decoder, body, part, &unwind->rules), FRAME_UNKNOWN);
    bool given = !part && function->extras && function->extras->rules.count;
    if (!given && kind == FRAME_UNKNOWN)
        return kind;
    const struct bytes *source = given ? &function->extras->rules : &unwind->rules;
    struct frame_rules rules = {source->items, source->count};
    bool wants_table_area = unwind->records->settings->unwind == UNWIND_PACKED ||
                            function_takes_over_frame(unwind->records->decoder, body.parts[0]);
    /* Tables behind the code cost a second record when a neighbour comes; a frame pointer does not. */
    if (!(wants_table_area && put_in_table_area(unwind, code, rules, stamp, place)) && kind != FRAME_POINTER)
        put_behind(unwind, code, rules, stamp, place);
    return kind;
}

/* As put_tables, but derives no rules that would not be written: they cost as much as finding the code. */
static int put_safely(struct unwind_tables *unwind, const struct function *function, struct body body,
                      size_t part, uint64_t stamp, struct table_place *place)
{
    struct code code = body.parts[part];
    if ((function->is_reported && function->frame == FRAME_POINTER) ||
        function_opens_frame(unwind->records->decoder, body.parts[0]))
        return FRAME_POINTER;
    uint64_t end = code_range(code).end;
    if (is_free(unwind, (struct range){end, end + SMALLEST_TABLES}) ||
        function_takes_over_frame(unwind->records->decoder, body.parts[0]))
        return put_tables(unwind, function, body, part, stamp, place);
    return function_has_frame_pointer(unwind->records->decoder, body) ? FRAME_POINTER : FRAME_UNKNOWN;
}

/* The recorder reads the tables from the dump, so they need no place in memory. */
static void put_registered(struct unwind_tables *unwind, const struct function *function, struct code code,
                           uint64_t stamp)
{
    const struct bytes *rules = function->extras ? &function->extras->rules : NULL;
    if (rules && rules->count)
        put_record(unwind, stamp, build(unwind, code, (struct frame_rules){rules->items, rules->count}, 0),
                   false);
}

struct table_place unwind_tables_put(struct unwind_tables *unwind, const struct load *load, struct body body,
                                     size_t part, uint64_t stamp)
{
    struct function *function = load->function;
    struct table_place place = {.address = body.parts[part].address};
    if (unwind->records->settings->unwind == UNWIND_OFF || !unwind->records->decoder ||
        function->has_foreign_stack)
        return place;
    if (unwind->records->settings->unwind == UNWIND_REGISTERED) {
        if (load->role == JITDUMP_ENTRY && !part)
            put_registered(unwind, function, body.parts[0], stamp);
        return place;
    }

    /* Code that was added later is entered in a state that we do not know, unless a frame pointer tells. */
    int kind = function->frame;
    if (load->role == JITDUMP_ENTRY)
        kind = (unwind->records->settings->unwind == UNWIND_SAFE ? put_safely : put_tables)(
            unwind, function, body, part, stamp, &place);
    if (!part)
        function->frame = kind;
    if (kind == FRAME_POINTER && !place.has_tables)
        unwind_tables_put_frame_pointer(unwind, stamp);
    return place;
}

void unwind_tables_free(struct unwind_tables *unwind)
{
    vec_free(&unwind->table_areas);
    rangemap_free(&unwind->no_table_area);
    vec_free(&unwind->rules);
    vec_free(&unwind->tables);
}
