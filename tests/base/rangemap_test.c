#include "rangemap.h"
#include "tests/support/unit.h"

enum { SPACE = 6000 };

static void assert_equal_to_model(const struct rangemap *map, const uint64_t *model)
{
    const struct range_entry *last = NULL;
    size_t wrong = 0, count = 0;
    for (uint64_t address = 0; address < SPACE; address++) {
        const struct range_entry *entry = rangemap_at(map, address);
        wrong += (entry ? entry->number : 0) != model[address];
        wrong += rangemap_before(map, address) != last;
        last = entry ? entry : last;
    }
    rangemap_each (entry, map, ALL_ADDRESSES)
        count++;
    ck_assert_uint_eq(wrong, 0);
    ck_assert_uint_eq(count, map->count);
}

START_TEST(random_changes_agree_with_an_array)
{
    static uint64_t model[SPACE];
    struct rangemap map = {0};
    uint64_t seed = 1;
    for (uint64_t step = 1; step <= 20000; step++) {
        uint64_t start = unit_random(&seed) % SPACE, size = 1 + unit_random(&seed) % (step % 997 ? 6 : 2000);
        struct range range = {start, MIN(start + size, SPACE)};
        uint64_t value = step % 4 ? step : 0;
        int error = value ? rangemap_assign(&map, (struct range_entry){range, .number = value})
                          : rangemap_erase(&map, range);
        ck_assert_int_eq(error, 0);
        for (uint64_t address = range.start; address < range.end; address++)
            model[address] = value;
        if (step % 500 == 0)
            assert_equal_to_model(&map, model);
    }
    rangemap_free(&map);
}

START_TEST(insert_refuses_overlap_and_empty_ranges)
{
    struct rangemap map = {0};
    ck_assert_int_eq(rangemap_insert(&map, (struct range_entry){{10, 20}, .number = 1}), 0);
    ck_assert_int_eq(rangemap_insert(&map, (struct range_entry){{5, 11}, .number = 2}), -EEXIST);
    ck_assert_int_eq(rangemap_insert(&map, (struct range_entry){{30, 30}, .number = 3}), -EINVAL);
    rangemap_remove(&map, 9);
    ck_assert_uint_eq(map.count, 1);
    rangemap_remove(&map, 19);
    ck_assert_ptr_null(rangemap_from(&map, 0));
    rangemap_free(&map);
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, random_changes_agree_with_an_array);
    tcase_add_test(tests, insert_refuses_overlap_and_empty_ranges);
}
