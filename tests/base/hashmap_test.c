#include "hashmap.h"
#include "mem.h"
#include "tests/support/unit.h"

enum { KEYS = 300 };

/* Page addresses, from 0 on. A value of 0 in the model stands for a key that is not there. */
START_TEST(agrees_with_an_array)
{
    uint64_t seed = 11, model[KEYS] = {0};
    struct hashmap map = {0};
    for (uint64_t step = 1; step < 3000; step++) {
        uint64_t index = unit_random(&seed) % KEYS, key = index << 12;
        const struct hashmap_entry *found = hashmap_find(&map, key);
        ck_assert_uint_eq(found ? found->number : 0, model[index]);
        if (unit_random(&seed) % 3) {
            ck_assert_int_eq(hashmap_put(&map, (struct hashmap_entry){key, .number = step}), 0);
            model[index] = step;
        } else {
            ck_assert_int_eq(hashmap_remove(&map, key), model[index] != 0);
            model[index] = 0;
        }
        uint64_t visited[KEYS] = {0}, count = 0;
        hashmap_each (entry, &map) {
            visited[entry->key >> 12] = entry->number;
            count++;
        }
        ck_assert(count == map.count && memcmp(visited, model, sizeof model) == 0);
    }
    hashmap_free(&map);
}

START_TEST(a_new_key_starts_at_zero)
{
    struct hashmap map = {0};
    for (int round = 0; round < 2; round++) {
        ck_assert_ptr_null(hashmap_pointer(&map, UINT64_MAX));
        ck_assert_uint_eq(hashmap_add(&map, UINT64_MAX)->number++, 0);
        ck_assert_uint_eq(hashmap_add(&map, UINT64_MAX)->number, 1);
        hashmap_remove(&map, UINT64_MAX);
    }
    hashmap_free(&map);
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, agrees_with_an_array);
    tcase_add_test(tests, a_new_key_starts_at_zero);
}
