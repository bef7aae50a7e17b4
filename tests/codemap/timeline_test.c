/* What a dump says was where and when, however it is cut into pieces. */
#include "tests/support/unit.h"
#include "timeline.h"

#include <elf.h>

enum { SIZE = 16 };

static struct bytes dump;
static struct code_timeline timeline;

static void start_dump(void)
{
    vec_free(&dump);
    timeline_free(&timeline);
    struct jitdump_header header = {.machine = EM_X86_64, .pid = 1, .ours = true};
    ck_assert_int_eq(jitdump_put_header(&dump, &header), 0);
}

static uint64_t put_load(uint64_t stamp, enum jitdump_role role, uint64_t address, const char *name)
{
    struct jitdump_load load = {1, 1, dump.count * JITDUMP_ROLES + role, name, {address, NULL, SIZE}};
    ck_assert_int_eq(jitdump_put_load(&dump, stamp, &load), 0);
    return load.index;
}

static void feed_up_to(size_t end)
{
    ck_assert_int_eq(timeline_feed(&timeline, dump.items + timeline.offset, end - timeline.offset), 0);
}

static const char *name_at(uint64_t stamp, uint64_t address)
{
    ck_assert_int_eq(timeline_advance(&timeline, stamp), 0);
    const struct code_placement *found = timeline_at(&timeline, address);
    return found ? (const char *)dump.items + timeline.loads.items[found->load].name : "";
}

START_TEST(reused_address_has_each_name_in_its_time_whatever_the_pieces)
{
    start_dump();
    put_load(30, JITDUMP_ENTRY, 0x1000, "third");
    uint64_t first = put_load(10, JITDUMP_ENTRY, 0x1000, "first");
    put_load(20, JITDUMP_ENTRY, 0x1000, "renamed");
    put_load(20, JITDUMP_ENTRY, 0x1000, "second");
    ck_assert_int_eq(jitdump_put_move(&dump, 15, &(struct jitdump_move){1, 1, first, 0x1000, 0x2000, SIZE}),
                     0);
    for (size_t end = 0; end < dump.count; end += _i)
        feed_up_to(end);
    feed_up_to(dump.count);
    ck_assert_str_eq(name_at(9, 0x1000), "");
    ck_assert_str_eq(name_at(14, 0x1000), "first");
    ck_assert_str_eq(name_at(14, 0x2000), "");
    ck_assert_str_eq(name_at(20, 0x1000), "second");
    ck_assert_str_eq(name_at(20, 0x2000), "first");
    ck_assert_uint_eq(timeline_next_stamp(&timeline), 30);
    ck_assert_str_eq(name_at(NEVER, 0x1000), "third");
}

START_TEST(backdated_record_does_not_cover_newer_code)
{
    start_dump();
    put_load(20, JITDUMP_ENTRY, 0x1008, "newer");
    feed_up_to(dump.count);
    ck_assert_str_eq(name_at(25, 0x1008), "newer");
    put_load(10, JITDUMP_ENTRY, 0x1000, "older");
    feed_up_to(dump.count);
    ck_assert_str_eq(name_at(25, 0x1007), "older");
    ck_assert_str_eq(name_at(25, 0x1008), "newer");
}

START_TEST(parts_and_lines_belong_to_their_loads)
{
    start_dump();
    uint64_t debug = dump.count;
    ck_assert_int_eq(jitdump_put_debug(&dump, 1, 0x1000, &(struct jitdump_line){0x1000, 7, "a.js"}, 1), 0);
    put_load(1, JITDUMP_ENTRY, 0x1000, "f");
    put_load(1, JITDUMP_PART, 0x2000, "f");
    put_load(2, JITDUMP_ADDITION, 0x3000, "f");
    feed_up_to(dump.count);
    const struct code_load *loads = timeline.loads.items;
    ck_assert(loads[0].debug == debug && !loads[1].debug);
    ck_assert(loads[0].parts == 2 && loads[1].entry == 0 && loads[2].entry == NO_LOAD);
}

START_TEST(closing_record_may_be_replaced)
{
    start_dump();
    size_t end = dump.count;
    ck_assert_int_eq(jitdump_put_close(&dump, 1), 0);
    feed_up_to(dump.count);
    dump.count = end;
    put_load(2, JITDUMP_ENTRY, 0x1000, "late");
    feed_up_to(dump.count);
    ck_assert_str_eq(name_at(2, 0x1000), "late");
}

void unit_tests(TCase *tests)
{
    tcase_add_loop_test(tests, reused_address_has_each_name_in_its_time_whatever_the_pieces, 1, 20);
    tcase_add_test(tests, backdated_record_does_not_cover_newer_code);
    tcase_add_test(tests, parts_and_lines_belong_to_their_loads);
    tcase_add_test(tests, closing_record_may_be_replaced);
}
