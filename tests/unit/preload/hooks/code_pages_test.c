#include "preload/hooks/code_pages.h"
#include "tests/unit/unit.h"

enum { PAGE = 4096, PAGES = 400 };

/* The pages lie on both sides of a border between leaves. */
static uint64_t address_of(uint64_t page)
{
    return (UINT64_C(5) << 32) + (page - PAGES / 2) * PAGE;
}

START_TEST(random_changes_agree_with_an_array)
{
    bool model[PAGES] = {0};
    uint64_t seed = 11;
    for (int step = 0; step < 3000; step++) {
        uint64_t first = unit_random(&seed) % PAGES,
                 end = first + 1 + unit_random(&seed) % MIN(PAGES - first, 150);
        struct range range = {address_of(first), address_of(end)}, expected = {0, 0};
        for (uint64_t page = first; page < end; page++) {
            if (model[page])
                expected = (struct range){expected.start ?: address_of(page), address_of(page + 1)};
            model[page] = step % 4 == 0;
        }
        struct range found = code_pages_within(range);
        ck_assert(found.start == expected.start && found.end == expected.end);
        (step % 4 == 0 ? code_pages_add : code_pages_remove)(range);
    }
}

START_TEST(neighbours_and_absurd_ranges_touch_no_code)
{
    code_pages_add((struct range){address_of(1), address_of(2)});
    ck_assert(code_pages_touch((struct range){0, UINT64_MAX}));
    ck_assert(!code_pages_touch((struct range){address_of(0), address_of(1)}));
    ck_assert(!code_pages_touch((struct range){address_of(2), UINT64_MAX}));
    ck_assert(!code_pages_touch((struct range){address_of(1), 8}));
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, random_changes_agree_with_an_array);
    tcase_add_test(tests, neighbours_and_absurd_ranges_touch_no_code);
}
