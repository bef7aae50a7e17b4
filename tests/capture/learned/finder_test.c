/* Following paths through made-up memory, the vote, and the order of the search. */
#include "capture/learned/rounds.h"

#include "tests/support/fake_process.h"
#include "tests/support/unit.h"

enum { CODE = 0x1000, CODE_SIZE = 0x400, TEXT = 0x3000, RECORD = 0x5000 };

static struct fake_process fake;

/* A record is the address of its code, the size, and a pointer to a string with its length before it. */
static const struct name_path path = {ANCHOR_POINTER, .alignment = 1, .extent = EXTENT_SIZE, .extent_at = 8,
                                      .name = {1, {16}, TEXT_COUNTED, 8, 0, 4, 0}};

static void put_words(uint64_t offset, const uint64_t *words, size_t count)
{
    fake_process_write(&fake, offset, words, count * sizeof *words);
}

static void put_record(uint64_t offset)
{
    put_words(offset, (uint64_t[]){FAKE_BASE + CODE, 0x40, FAKE_BASE + TEXT}, 3);
}

static void put_text(uint64_t length, const char *text)
{
    put_words(TEXT, &length, 1);
    fake_process_write(&fake, TEXT + 8, text, strlen(text));
}

static bool locate(void *context, uint64_t record, uint64_t start, struct code_piece *piece)
{
    (void)context, (void)record;
    *piece = (struct code_piece){{FAKE_BASE + CODE, FAKE_BASE + CODE + CODE_SIZE}, true};
    return range_holds(piece->range, start);
}

static struct record_finder open_finder(void)
{
    fake_process_init(&fake, FAKE_PID);
    struct record_finder finder = {&fake.target, &path, 1, .locate = locate};
    finder_add_code(&finder, (struct range){FAKE_BASE + CODE, FAKE_BASE + CODE + CODE_SIZE});
    return finder;
}

static const char *text_at_record(void)
{
    static char text[LEARNED_TEXT_LIMIT + 1];
    put_record(RECORD);
    return chain_text(&(struct held_memory){.target = &fake.target}, &path.name, FAKE_BASE + RECORD, text)
               ? text
               : NULL;
}

START_TEST(only_clean_text_is_a_name)
{
    fake_process_init(&fake, FAKE_PID);
    put_text(5, "gr\xc3\xb6sser");
    ck_assert_str_eq(text_at_record(), "gr\xc3\xb6s");
    put_text(3, "gr\xc3\xb6sser");
    ck_assert_ptr_null(text_at_record());
    put_text(4, "a\nbc");
    ck_assert_ptr_null(text_at_record());
    put_text(LEARNED_TEXT_LIMIT + 1, "long");
    ck_assert_ptr_null(text_at_record());
}

START_TEST(a_text_that_reads_two_ways_is_none)
{
    fake_process_init(&fake, FAKE_PID);
    fake_process_write(&fake, 0x4100, "to", 2);
    put_words(TEXT, (uint64_t[]){2, FAKE_BASE + 0x4100}, 2);
    ck_assert_str_eq(text_at_record(), "to");
    put_words(TEXT, (uint64_t[]){2, FAKE_BASE + 0x4142}, 2);
    ck_assert_str_eq(text_at_record(), "BA");
    fake_process_write(&fake, 0x4142, "to", 2);
    ck_assert_ptr_null(text_at_record());
}

static unsigned vetoes(struct claim *items, size_t count)
{
    struct claims claims = {items, count, count};
    unsigned names = 0;
    claims_vote(&claims);
    vec_each (claim, &claims)
        names |= claim->is_vetoed << claim->name;
    return names;
}

START_TEST(a_rival_is_a_veto_unless_it_is_outvoted)
{
    struct claim agreeing[] = {{{0, 9}, .name = 0}, {{0, 9}, .name = 0}, {{9, 12}, .name = 1}};
    ck_assert_uint_eq(vetoes(agreeing, COUNT_OF(agreeing)), 0);
    struct claim rivals[] = {{{0, 9}, .name = 0}, {{0, 9}, .name = 0}, {{8, 12}, .name = 1}};
    ck_assert_uint_eq(vetoes(rivals, COUNT_OF(rivals)), 3);
    struct claim wide[] = {
        {{0, 9}, .name = 0}, {{9, 12}, .name = 1}, {{12, 20}, .name = 2}, {{1, 99}, .name = 3}};
    ck_assert_uint_eq(vetoes(wide, COUNT_OF(wide)), 8);
}

START_TEST(old_memory_is_read_once_for_new_code_and_nothing_that_is_not_resident)
{
    struct record_finder finder = open_finder();
    struct search_rounds rounds = {0};
    const size_t resident = FAKE_PAGES / 2;
    memset(fake.resident, true, resident);
    put_text(3, "fib");
    for (int place = 0; place < 16; place++) {
        rounds_restart(&rounds, &finder);
        uint64_t record = 0x10000 * (uint64_t)(place + 1);
        put_record(record);
        fake.bytes_read = 0;
        while (!rounds_pass(&rounds, &finder, 100000))
            continue;
        bool is_found = false;
        vec_each (claim, &finder.claims)
            is_found |= claim->record == FAKE_BASE + record && range_size(claim->range) == 0x40;
        ck_assert(is_found);
        ck_assert_uint_lt(fake.bytes_read, (place ? 3 : 6) * resident * FAKE_PAGE / 2);
    }
    rounds_free(&rounds);
    finder_free(&finder);
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, only_clean_text_is_a_name);
    tcase_add_test(tests, a_text_that_reads_two_ways_is_none);
    tcase_add_test(tests, a_rival_is_a_veto_unless_it_is_outvoted);
    tcase_add_test(tests, old_memory_is_read_once_for_new_code_and_nothing_that_is_not_resident);
}
