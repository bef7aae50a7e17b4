#include "capture/output/output.h"
#include "ehframe.h"
#include "function.h"
#include "jitdump.h"
#include "os/file.h"
#include "os/machine.h"
#include "os/settings.h"
#include "os/sys.h"
#include "perfmap.h"
#include "rangemap.h"
#include "tests/support/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Nothing is mapped at BASE: the stage must do with the tracker's bytes. */
#define BASE UINT64_C(0x100000000000)
enum { SLOT = 64, SLOTS = 4096 };

static char folder[32], dump_path[64], map_path[64], hints_path[64];
static struct tracker *tracker;
static struct output_state *output;
static uint64_t start;
static bool scanning; /* otherwise a test makes up what the tracker finds */
static struct bytes file;
static struct records VEC(struct jitdump_record) records;

static void take_found(void *context, const struct found *found)
{
    (void)context;
    if (scanning)
        output_found(output, found, NULL);
}

static void fetch_nothing(void *context, const struct reported_symbol *symbol)
{
    (void)context, (void)symbol;
}

static void begin(void)
{
    strcpy(folder, "/tmp/jitspy-output.XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(folder));
    snprintf(dump_path, sizeof dump_path, "%s/jit-%d.dump", folder, getpid());
    snprintf(map_path, sizeof map_path, "/tmp/perf-%d.map", getpid());
    snprintf(hints_path, sizeof hints_path, "%s/hints", folder);
    unlink(map_path);
    settings = (struct settings){.max_output = 1 << 30,
                                 .log = LOG_OFF,
                                 .dir = folder,
                                 .names = "",
                                 .hints = hints_path,
                                 .cwd = "",
                                 .recorder = ""};
    tracker = tracker_open(NULL, (struct tracker_sink){.found = take_found});
    output = output_open(&(struct output_setup){target_open_self(), &settings, decoder_open(HOST_MACHINE),
                                                tracker, .fetch = {.take = fetch_nothing}});
    start = sys_now() - SECOND;
    ck_assert(output_start(output, start));
}

static void end(void)
{
    unlink(dump_path);
    unlink(map_path);
    unlink(hints_path);
    rmdir(folder);
}

static struct range slots(unsigned first, unsigned count)
{
    return (struct range){BASE + first * SLOT, BASE + (first + count) * SLOT};
}

/* New bytes, written `time` after the start. */
static void write_code(struct range range, uint64_t time)
{
    static uint8_t bytes[SLOT * SLOTS];
    static uint64_t seed = 3;
    for (size_t i = 0; i < range_size(range); i++)
        bytes[i] = 1 + unit_random(&seed) % 127;
    ck_assert_int_ge(
        tracker_feed(tracker, (struct code){range.start, bytes, range_size(range)}, start + time), 0);
}

static void scan(struct range range, uint64_t time)
{
    write_code(range, time);
    scanning = true;
    tracker_settle(tracker, start + time + 1, true);
    scanning = false;
}

static void report_new(struct range range, const char *name, uint64_t time)
{
    write_code(range, time);
    output_report(output, &(struct reported_symbol){.range = range, .name = name, .stamp = start + time});
}

static void flush(enum flush how, uint64_t cpu)
{
    output_flush(output, how, start + SECOND, cpu);
    file.count = records.count = 0;
    ck_assert_int_eq(file_slurp(dump_path, &file), 0);
    struct jitdump_record record;
    for (long at = JITDUMP_HEADER_SIZE, size; at < (long)file.count; at += size) {
        size = jitdump_read_record(file.items + at, file.count - at, &record);
        ck_assert_int_gt(size, 0);
        ck_assert_int_eq(vec_push(&records, record), 0);
    }
}

static size_t count(enum jitdump_kind kind)
{
    size_t found = 0;
    vec_each (record, &records)
        found += record->kind == kind;
    return found;
}

static const struct jitdump_load *load_with(uint64_t index)
{
    vec_each (record, &records)
        if (record->kind == JITDUMP_LOAD && record->load.index == index)
            return &record->load;
    ck_abort_msg("a move has no load");
    return NULL;
}

/* The name that perf gives, if a mapping event hid what was stamped before `hidden`. */
static const char *name_since(uint64_t address, uint64_t time, uint64_t hidden)
{
    const char *name = "";
    uint64_t latest = start + hidden;
    vec_each (record, &records) {
        bool loads = record->kind == JITDUMP_LOAD && range_holds(code_range(record->load.code), address);
        bool moves = record->kind == JITDUMP_MOVE && address - record->move.to < record->move.size;
        if ((loads || moves) && record->stamp >= latest && record->stamp <= start + time) {
            name = loads ? record->load.name : load_with(record->move.index)->name;
            latest = record->stamp;
        }
    }
    return name;
}

static const char *name_at(unsigned slot, uint64_t time)
{
    return name_since(slots(slot, 1).start, time, 0);
}

START_TEST(report_replaces_a_guess_that_still_waits)
{
    scan(slots(0, 2), 10);
    output_report(output,
                  &(struct reported_symbol){.range = slots(0, 2), .name = "fib", .stamp = start + 20});
    flush(FLUSH_ALL, 0);
    ck_assert_uint_eq(count(JITDUMP_LOAD), 1);
    ck_assert_str_eq(name_at(0, 10), "fib");
}

START_TEST(late_report_takes_the_stamp_of_the_code_and_leaves_its_neighbours)
{
    scan(slots(0, 3), 10);
    flush(FLUSH_ALL, 0);
    output_report(output, &(struct reported_symbol){.range = slots(1, 1), .name = "fib"});
    flush(FLUSH_ALL, 0);
    ck_assert_str_eq(name_at(1, 10), "fib");
    ck_assert(!strncmp(name_at(0, 10), "jit_", 4) && !strncmp(name_at(2, 10), "jit_", 4));
}

START_TEST(report_inside_a_guess_that_waits_loses_no_byte)
{
    scan(slots(0, 4), 10);
    output_report(output, &(struct reported_symbol){.range = slots(1, 1), .name = "fib"});
    flush(FLUSH_ALL, 0);
    ck_assert_uint_eq(count(JITDUMP_LOAD), 3);
    ck_assert_str_eq(name_at(1, 10), "fib");
    ck_assert(*name_at(0, 10) && *name_at(3, 10) && strcmp(name_at(0, 10), name_at(3, 10)) != 0);
}

START_TEST(repeated_and_nameless_reports_write_nothing)
{
    report_new(slots(0, 2), "fib", 10);
    flush(FLUSH_ALL, 0);
    output_report(output, &(struct reported_symbol){.range = slots(0, 2), .name = "fib"});
    output_report(output, &(struct reported_symbol){.range = slots(0, 2)});
    output_report(output, &(struct reported_symbol){.range = slots(0, 1)});
    output_report(output, &(struct reported_symbol){.range = slots(8, 1), .moved_from = slots(9, 1).start});
    flush(FLUSH_ALL, 0);
    ck_assert_uint_eq(records.count, 1);
}

START_TEST(moved_function_keeps_its_name_with_no_second_load)
{
    report_new(slots(0, 1), "fib", 10);
    flush(FLUSH_ALL, 0);
    write_code(slots(5, 1), 20);
    output_report(output,
                  &(struct reported_symbol){.range = slots(5, 1), .moved_from = BASE, .stamp = start + 20});
    flush(FLUSH_ALL, 0);
    ck_assert_uint_eq(count(JITDUMP_LOAD), 1);
    ck_assert_str_eq(name_at(5, 20), "fib");
    ck_assert_str_eq(name_at(5, 19), "");
}

START_TEST(lines_come_before_their_load_and_end_with_the_code)
{
    const struct reported_line lines[] = {{0, 3, 0}, {8, 4, 5}, {4, 9, 0}, {SLOT, 9, 0}, {9, 9, 99}};
    write_code(slots(0, 1), 10);
    output_report(output, &(struct reported_symbol){slots(0, 1), "fib", .lines = lines, COUNT_OF(lines),
                                                    "a.js\0b\n", 8});
    flush(FLUSH_ALL, 0);
    ck_assert(records.count == 2 && records.items[0].kind == JITDUMP_DEBUG);
    const struct jitdump_line expected[] = {{BASE, 3, "a.js"}, {BASE + 8, 4, "b?"}, {BASE + SLOT, 4, "b?"}};
    ck_assert_uint_eq(records.items[0].debug.count, COUNT_OF(expected));
    struct jitdump_line line;
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        ck_assert(jitdump_next_line(&records.items[0].debug, &line) && line.address == expected[i].address &&
                  line.line == expected[i].line && !strcmp(line.file, expected[i].file));
}

static void found_tagged(unsigned slot, uint64_t tag)
{
    struct code code = {slots(slot, 1).start, (const uint8_t *)"same bytes", 10};
    output_found(output, &(struct found){.body = {&code, 1}, .stamp = start + 10, .tag = tag}, NULL);
}

START_TEST(twins_are_numbered_and_a_moved_copy_is_not)
{
    found_tagged(0, 111);
    found_tagged(1, 222);
    found_tagged(2, 222);
    flush(FLUSH_ALL, 0);
    ck_assert_ptr_null(strchr(name_at(0, 10), '#'));
    ck_assert_str_eq(name_at(1, 10) + strlen(name_at(0, 10)), " #2");
    ck_assert_str_eq(name_at(2, 10), name_at(1, 10));
}

START_TEST(close_comes_last_and_only_at_an_exit)
{
    report_new(slots(0, 1), "early", 10);
    flush(FLUSH_EXIT, 0);
    report_new(slots(1, 1), "late", 20);
    flush(FLUSH_EXIT, 0);
    ck_assert(records.count == 3 && records.items[2].kind == JITDUMP_CLOSE && count(JITDUMP_CLOSE) == 1);
    flush(FLUSH_ALL, 0);
    ck_assert(records.count == 2 && !count(JITDUMP_CLOSE));
}

START_TEST(burst_of_flips_is_repaired_once_even_for_code_found_after_it)
{
    report_new(slots(0, 1), "before", 10);
    for (uint64_t flip = 1; flip <= 100; flip++)
        output_hidden(output, slots(0, SLOTS), start + 100 * flip, 50 * MICROSECOND * flip);
    flush(FLUSH_DUE, 10 * MILLISECOND);
    report_new(slots(1, 1), "during", 20);
    flush(FLUSH_ALL, 20 * MILLISECOND);
    ck_assert_uint_eq(records.count, 4);
    ck_assert_str_eq(name_since(BASE, 10000, 10000), "before");
    ck_assert_str_eq(name_since(BASE + SLOT, 10000, 10000), "during");
}

START_TEST(at_the_cap_a_reused_address_loses_its_old_name)
{
    settings.max_output = 8192;
    for (unsigned slot = 0; slot < 100; slot++)
        report_new(slots(slot, 1), "old", 10);
    flush(FLUSH_ALL, 0);
    report_new(slots(0, 1), "new", 20);
    flush(FLUSH_EXIT, 0);
    ck_assert_uint_le(file.count, 8192);
    ck_assert_str_eq(name_at(0, 19), "old");
    ck_assert_str_eq(name_at(0, 20), "[not recorded]");
    ck_assert_str_eq(name_at(1, 20), "old");
}

static void expect_map(const unsigned *occupants)
{
    static unsigned found[SLOTS];
    struct bytes text = {0};
    struct perfmap_line line;
    memset(found, 0, sizeof found);
    ck_assert_int_eq(file_slurp(map_path, &text), 0);
    struct text rest = {(char *)text.items, text.count}, each;
    while (text_next_line(&rest, &each)) {
        ck_assert_ptr_null(perfmap_parse(each, &line));
        for (uint64_t at = line.range.start; at < line.range.end; at += SLOT) {
            ck_assert_uint_eq(found[(at - BASE) / SLOT], 0);
            found[(at - BASE) / SLOT] = strtoul(line.name.at, NULL, 10);
        }
    }
    ck_assert(!rest.size && !memcmp(found, occupants, sizeof found));
    vec_free(&text);
}

START_TEST(map_holds_each_last_occupant_in_disjoint_lines)
{
    static unsigned occupants[SLOTS];
    uint64_t seed = 5;
    for (unsigned id = 1; id <= 3000; id++) {
        unsigned size = 1 + unit_random(&seed) % 4, first = unit_random(&seed) % (SLOTS - size);
        char name[64];
        snprintf(name, sizeof name, "%u, with enough words behind it to fill several chunks", id);
        report_new(slots(first, size), name, 10 * id);
        for (unsigned slot = first; slot < first + size; slot++)
            occupants[slot] = id;
        if (id % 7 == 0)
            output_forget(output, slots(first, size));
        if (id % 500 == 0) {
            output_flush(output, FLUSH_ALL, sys_now(), 0);
            expect_map(occupants);
        }
    }
}

enum { MIXED_SLOTS = 24 };

static struct range any_range(uint64_t *seed)
{
    unsigned size = 1 + unit_random(seed) % 3;
    return slots(unit_random(seed) % (MIXED_SLOTS - size), size);
}

/* In one part or two, new or added to another. On x86-64 it starts with a function that has unwind rules. */
static void find_any(uint64_t *seed, uint64_t time)
{
    uint8_t bytes[3 * SLOT] = {0x53, 0xb0, unit_random(seed) % 4, 0x5b, 0xc3};
    struct range first = any_range(seed), second = any_range(seed);
    struct code parts[] = {{first.start, bytes, range_size(first)},
                           {second.start, bytes, range_size(second)}};
    struct found found = {
        {parts, range_overlaps(first, second) ? 1 : 2}, start + time, .tag = unit_random(seed) % 3};
    found.part_of = unit_random(seed) % 4 ? 0 : any_range(seed).start;
    for (size_t i = 0; i < found.body.count; i++)
        tracker_feed(tracker, parts[i], found.stamp);
    output_found(output, &found, NULL);
}

static void hint_any(uint64_t *seed, unsigned id)
{
    struct range range = slots(unit_random(seed) % MIXED_SLOTS, 1);
    FILE *hints = fopen(hints_path, "a");
    ck_assert_ptr_nonnull(hints);
    if (unit_random(seed) % 4)
        fprintf(hints, "%lx %lx hint %u\n", (unsigned long)range.start, (unsigned long)range_size(range), id);
    else
        fprintf(hints, "53 b0 %02x = shape %u\n", (unsigned)unit_random(seed) % 4, id);
    fclose(hints);
}

static void do_anything(uint64_t *seed, unsigned step)
{
    struct range range = any_range(seed);
    char name[32];
    snprintf(name, sizeof name, "symbol %u", step);
    uint64_t time = sys_now() - start, choice = unit_random(seed) % 12;
    if (choice < 4) {
        find_any(seed, time);
    } else if (choice < 6) {
        report_new(range, name, time);
    } else if (choice == 6) {
        write_code(range, time);
        output_report(output, &(struct reported_symbol){range, .stamp = start + time,
                                                        .moved_from = any_range(seed).start});
    } else if (choice == 7) {
        hint_any(seed, step);
    } else if (choice == 8) {
        output_forget(output, range);
        tracker_forget(tracker, range);
    } else {
        output_flush(output, choice == 9 ? FLUSH_HURRY : FLUSH_DUE, start + time, 0);
    }
}

START_TEST(dump_and_map_agree_after_any_mix_of_events)
{
    uint64_t seed = 1 + _i;
    for (unsigned step = 1; step <= 150; step++)
        do_anything(&seed, step);
    flush(FLUSH_EXIT, 0);
    struct bytes text = {0};
    struct perfmap_line line;
    ck_assert_int_eq(file_slurp(map_path, &text), 0);
    ck_assert_uint_gt(text.count, 0);
    for (struct text rest = {(char *)text.items, text.count}, each; text_next_line(&rest, &each);) {
        ck_assert_ptr_null(perfmap_parse(each, &line));
        ((char *)line.name.at)[line.name.size] = '\0';
        for (uint64_t at = line.range.start; at < line.range.end; at += SLOT)
            ck_assert_str_eq(name_since(at, 10 * SECOND, 0), line.name.at);
    }
    vec_free(&text);
}

START_TEST(report_over_an_old_guess_also_covers_younger_code_that_has_gone)
{
    scan(slots(0, 1), 1000);
    report_new(slots(1, 1), "gone", 2000);
    output_forget(output, slots(1, 1));
    tracker_forget(tracker, slots(1, 1));
    output_report(output,
                  &(struct reported_symbol){.range = slots(0, 2), .name = "live", .stamp = start + 3000});
    flush(FLUSH_ALL, 0);
    ck_assert_str_eq(name_since(slots(1, 1).start, 2000, 0), "gone");
    ck_assert_str_eq(name_since(slots(1, 1).start, 3000, 0), "live");
}

START_TEST(report_says_which_unwind_record_its_code_gets)
{
    write_code(slots(0, 1), 1000);
    output_report(
        output,
        &(struct reported_symbol){
            .range = slots(0, 1), .name = "f", .rules = (const uint8_t *)"", .rules_size = 1, .frame = _i});
    flush(FLUSH_ALL, 0);
    ck_assert_uint_eq(count(JITDUMP_UNWIND), _i != REPORTED_FOREIGN_STACK);
    if (_i != REPORTED_FOREIGN_STACK)
        ck_assert_int_eq(records.items[0].unwind.mapped_size > 0, _i == REPORTED_ANY_FRAME);
}

START_TEST(tables_hold_the_derived_rules_and_no_more)
{
    static const uint8_t x86_64[] = {0x53, 0x90, 0x5b, 0xc3};               /* push, nop, pop, ret */
    static const uint32_t aarch64[] = {0xd10043ff, 0x910043ff, 0xd65f03c0}; /* sub sp, add sp, ret */
    struct code code = HOST_MACHINE == EM_AARCH64
                           ? (struct code){BASE, (const uint8_t *)aarch64, sizeof aarch64}
                           : (struct code){BASE, x86_64, sizeof x86_64};
    struct found found = {.body = {&code, 1}, .stamp = start + 1000};
    struct decoder *decoder = decoder_open(HOST_MACHINE);
    struct bytes rules = {0}, tables = {0};
    ck_assert_int_eq(function_unwind(decoder, found.body, 0, &rules), FRAME_RULES);
    ck_assert_int_gt(
        ehframe_put(&tables, HOST_MACHINE, code.size, (struct frame_rules){rules.items, rules.count}, 0), 0);

    tracker_feed(tracker, code, found.stamp);
    output_found(output, &found, NULL);
    flush(FLUSH_ALL, 0);
    ck_assert_uint_eq(records.items[0].kind, JITDUMP_UNWIND);
    ck_assert_uint_eq(records.items[0].unwind.size, tables.count);
    ck_assert_mem_eq(records.items[0].unwind.tables, tables.items, tables.count);
    vec_free(&rules);
    vec_free(&tables);
    decoder_close(decoder);
}

void unit_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, begin, end);
    tcase_add_loop_test(tests, dump_and_map_agree_after_any_mix_of_events, 0, 20);
    tcase_add_test(tests, report_replaces_a_guess_that_still_waits);
    tcase_add_test(tests, late_report_takes_the_stamp_of_the_code_and_leaves_its_neighbours);
    tcase_add_test(tests, report_inside_a_guess_that_waits_loses_no_byte);
    tcase_add_test(tests, report_over_an_old_guess_also_covers_younger_code_that_has_gone);
    tcase_add_loop_test(tests, report_says_which_unwind_record_its_code_gets, 0, REPORTED_FOREIGN_STACK + 1);
    tcase_add_test(tests, tables_hold_the_derived_rules_and_no_more);
    tcase_add_test(tests, repeated_and_nameless_reports_write_nothing);
    tcase_add_test(tests, moved_function_keeps_its_name_with_no_second_load);
    tcase_add_test(tests, lines_come_before_their_load_and_end_with_the_code);
    tcase_add_test(tests, twins_are_numbered_and_a_moved_copy_is_not);
    tcase_add_test(tests, close_comes_last_and_only_at_an_exit);
    tcase_add_test(tests, burst_of_flips_is_repaired_once_even_for_code_found_after_it);
    tcase_add_test(tests, at_the_cap_a_reused_address_loses_its_old_name);
    tcase_add_test(tests, map_holds_each_last_occupant_in_disjoint_lines);
}
