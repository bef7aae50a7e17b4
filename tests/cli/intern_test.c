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

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, keys_keep_their_numbers_as_the_table_grows);
    tcase_add_test(tests, prefix_is_another_key);
}
