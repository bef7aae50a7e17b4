#include "codetable.h"
#include "tests/support/unit.h"

enum { SPACE = 64, STAMPS = 12 };

static struct codetable table;

/* What perf would make of the loads: for each time and byte, the first letter of a name. */
static char shown[STAMPS][SPACE];
static uint64_t shown_stamp[STAMPS][SPACE];
static size_t written;

static void show(struct range range, uint64_t stamp, char letter)
{
    for (uint64_t time = stamp; time < STAMPS; time++)
        for (uint64_t at = range.start; at < range.end; at++)
            if (stamp >= shown_stamp[time][at]) {
                shown[time][at] = letter;
                shown_stamp[time][at] = stamp;
            }
}

static uint64_t write_due(uint64_t now, uint64_t stamp)
{
    struct loads loads = {0};
    uint64_t due = codetable_take(&table, now, 60, stamp, &loads);
    vec_each (each, &loads) {
        struct load *load = *each;
        struct code part = load->parts[0];
        if (part.size) {
            ck_assert_uint_eq(part.bytes[0], part.address);
            show(code_range(part), load->stamp, load->function->name[0]);
            show(code_range(part), MAX(load->stamp, load->again), load->function->name[0]);
            codetable_written(&table, load, code_range(part), (struct piece){.index = ++written});
        }
        load_free(load);
    }
    vec_free(&loads);
    return due;
}

static void add(char letter, uint64_t start, uint64_t end, uint64_t stamp)
{
    uint8_t bytes[SPACE];
    for (size_t i = 0; i < SPACE; i++)
        bytes[i] = i;
    struct function *function = function_new(NAMED_BY_RUNTIME, (char[]){letter, 0});
    struct code code = {start, bytes + start, end - start};
    ck_assert_int_eq(codetable_add(&table, load_new(function, (struct body){&code, 1}, JITDUMP_ENTRY, stamp)),
                     0);
    function_release(function);
}

static void reset(void)
{
    codetable_free(&table);
    table = (struct codetable){0};
    memset(shown, 0, sizeof shown);
    memset(shown_stamp, 0, sizeof shown_stamp);
    written = 0;
}

START_TEST(reused_address_keeps_both_names)
{
    add('a', 0, 8, 1);
    add('b', 0, 8, 5);
    write_due(0, NEVER);
    ck_assert(shown[4][0] == 'a' && shown[5][0] == 'b');
}

START_TEST(better_name_replaces_a_load_that_waits)
{
    add('a', 0, 8, 1);
    add('b', 0, 8, 1);
    write_due(0, NEVER);
    ck_assert_uint_eq(written, 1);
    ck_assert(shown[1][0] == 'b');
}

START_TEST(remnant_cannot_be_moved_by_its_old_index)
{
    add('a', 0, 30, 1);
    write_due(0, NEVER);
    add('b', 10, 20, 2);
    ck_assert_uint_eq(codetable_exact(&table, (struct range){0, 10})->index, 1);
    ck_assert_uint_eq(codetable_exact(&table, (struct range){20, 30})->index, 0);
}

START_TEST(loads_wait_and_take_older_code_along)
{
    add('a', 0, 8, 5);
    ck_assert_uint_eq(write_due(100, 0), 160);
    add('b', 8, 16, 4);
    add('c', 16, 24, 6);
    ck_assert_uint_eq(write_due(159, 0), 160);
    ck_assert_uint_eq(written, 0);
    ck_assert_uint_eq(write_due(160, 0), 219);
    ck_assert(shown[9][0] == 'a' && shown[9][8] == 'b' && !shown[9][16]);
}

START_TEST(the_last_word_on_each_byte_shows_in_the_end)
{
    uint64_t seed = 11;
    for (int round = 0; round < 500; round++, reset()) {
        char expected[SPACE] = {0};
        for (int letter = 'a'; letter < 'm'; letter++) {
            uint64_t start = unit_random(&seed) % SPACE,
                     end = start + 1 + unit_random(&seed) % (SPACE - start);
            add(letter, start, end, 1 + unit_random(&seed) % (STAMPS - 1));
            memset(expected + start, letter, end - start);
            if (unit_random(&seed) % 4 == 0)
                write_due(0, unit_random(&seed) % STAMPS);
        }
        write_due(0, NEVER);
        ck_assert_mem_eq(shown[STAMPS - 1], expected, SPACE);
        ck_assert_uint_eq(table.waiting_bytes, 0);
        rangemap_each (entry, &table.pieces, ALL_ADDRESSES) {
            const struct piece *piece = entry->pointer;
            ck_assert(!piece->load && piece->function->name[0] == expected[entry->range.start]);
        }
    }
}

void unit_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, reset);
    tcase_add_test(tests, reused_address_keeps_both_names);
    tcase_add_test(tests, better_name_replaces_a_load_that_waits);
    tcase_add_test(tests, remnant_cannot_be_moved_by_its_old_index);
    tcase_add_test(tests, loads_wait_and_take_older_code_along);
    tcase_add_test(tests, the_last_word_on_each_byte_shows_in_the_end);
}
