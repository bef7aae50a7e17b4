/* The table that numbers keys. */
#include "cli/intern.h"
#include "tests/support/unit.h"

START_TEST(keys_keep_their_numbers_as_the_table_grows)
{
    enum { KEYS = 2000 };
    struct intern table = {0};
    for (int pass = 0; pass < 2; pass++)
        for (uint32_t i = 0; i < KEYS; i++)
            ck_assert_uint_eq(intern_pair(&table, i / 7, i % 7), i);
    ck_assert_uint_eq(intern_count(&table), KEYS);
    intern_free(&table);
}
END_TEST

START_TEST(prefix_is_another_key)
{
    struct intern table = {0};
    ck_assert_uint_eq(intern_find(&table, "", 0), NO_ID);
    ck_assert_uint_eq(intern_text(&table, "12345678"), 0);
    ck_assert_uint_eq(intern_text(&table, ""), 1);
    ck_assert_uint_eq(intern_find(&table, "1234", 4), NO_ID);
    ck_assert_str_eq(intern_key(&table, 0, NULL), "12345678");
    intern_free(&table);
}
END_TEST

START_TEST(batch_numbers_its_keys_as_they_come)
{
    struct intern table = {0};
    const struct intern_key keys[] = {{0, 2}, {2, 2}, {4, 2}, {0, 0}, {0, 3}};
    uint32_t ids[COUNT_OF(keys)];
    intern_text(&table, "cd");
    ck_assert_int_eq(intern_put_batch(&table, "abcdab", keys, COUNT_OF(keys), ids), 0);
    ck_assert_mem_eq(ids, ((uint32_t[]){1, 0, 1, 2, 3}), sizeof ids);
    ck_assert_uint_eq(intern_text(&table, "abc"), 3);
    intern_free(&table);
}
END_TEST

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, keys_keep_their_numbers_as_the_table_grows);
    tcase_add_test(tests, prefix_is_another_key);
    tcase_add_test(tests, batch_numbers_its_keys_as_they_come);
}
