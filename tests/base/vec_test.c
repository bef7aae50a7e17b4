#include "hash.h"
#include "tests/support/unit.h"
#include "vec.h"

#include <stdlib.h>

START_TEST(sort_agrees_with_qsort)
{
    uint64_t seed = 7, expected[300];
    struct numbers VEC(uint64_t) numbers = {0};
    for (size_t count = 1; count <= COUNT_OF(expected); count += 13) {
        for (numbers.count = 0; numbers.count < count;) {
            uint64_t number = expected[numbers.count] = unit_random(&seed) % 100;
            ck_assert_int_eq(vec_push(&numbers, number), 0);
        }
        vec_sort(&numbers, compare_leading_u64);
        qsort(expected, count, sizeof *expected, compare_leading_u64);
        ck_assert_mem_eq(numbers.items, expected, count * sizeof *expected);
    }
    vec_free(&numbers);
}

START_TEST(printf_grows_to_fit)
{
    struct bytes text = {0};
    ck_assert_int_eq(bytes_printf(&text, "a"), 0);
    ck_assert_int_eq(bytes_printf(&text, "%0500d", 7), 0);
    ck_assert_uint_eq(text.count, 501);
    ck_assert_str_eq((char *)text.items + 499, "07");
    vec_free(&text);
}

START_TEST(any_flipped_bit_changes_the_hash)
{
    uint8_t bytes[101] = {0};
    uint64_t plain = hash_bytes(bytes, sizeof bytes);
    for (size_t bit = 0; bit < 8 * sizeof bytes; bit++) {
        bytes[bit / 8] = 1 << bit % 8;
        ck_assert_uint_ne(hash_bytes(bytes, sizeof bytes), plain);
        bytes[bit / 8] = 0;
    }
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, sort_agrees_with_qsort);
    tcase_add_test(tests, printf_grows_to_fit);
    tcase_add_test(tests, any_flipped_bit_changes_the_hash);
}
