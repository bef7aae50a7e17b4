#include "preload/hooks/page_set.h"
#include "tests/support/unit.h"

enum { PAGE = 4096, PAGES = 400 };

/* The pages lie on both sides of a border between leaves. */
static uint64_t address_of(uint64_t page)
{
    return (UINT64_C(5) << 32) + (page - PAGES / 2) * PAGE;
}

static struct page_set code_pages;

START_TEST(random_changes_agree_with_an_array)
{
    bool model[PAGES] = {0};
    uint64_t seed = 11;
    for (int step = 0; step < 3000; step++) {
        uint64_t first = unit_random(&seed) % PAGES,
                 end = first + 1 + unit_random(&seed) % MIN(PAGES - first, 150);
        struct range range = {address_of(first), address_of(end)}, expected = {0, 0};
        uint64_t absent = 0;
        for (struct range rest = range, gap; page_set_next_gap(&code_pages, &rest, 9 * PAGE, &gap);)
            absent += page_set_touches(&code_pages, gap) ? 0 : range_size(gap) / PAGE;
        for (uint64_t page = first; page < end; page++) {
            absent -= !model[page];
            if (model[page])
                expected = (struct range){expected.start ?: address_of(page), address_of(page + 1)};
            model[page] = step % 4 == 0;
        }
        ck_assert_uint_eq(absent, 0);
        struct range found = page_set_within(&code_pages, range);
        ck_assert(found.start == expected.start && found.end == expected.end);
        (step % 4 == 0 ? page_set_add : page_set_remove)(&code_pages, range);
    }
}

START_TEST(neighbours_and_absurd_ranges_touch_no_code)
{
    page_set_add(&code_pages, (struct range){address_of(1), address_of(2)});
    ck_assert(page_set_touches(&code_pages, (struct range){0, UINT64_MAX}));
    ck_assert(!page_set_touches(&code_pages, (struct range){address_of(0), address_of(1)}));
    ck_assert(!page_set_touches(&code_pages, (struct range){address_of(2), UINT64_MAX}));
    ck_assert(!page_set_touches(&code_pages, (struct range){address_of(1), 8}));
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, random_changes_agree_with_an_array);
    tcase_add_test(tests, neighbours_and_absurd_ranges_touch_no_code);
}
