/* The search of an .eh_frame_hdr. */
#include "ehframe_index.h"
#include "tests/support/unit.h"

enum { BASE = 0x1000, USUAL_ENCODINGS = 0x3b031b01 };

START_TEST(rows_end_at_the_stated_count_or_with_the_section)
{
    uint32_t words[] = {USUAL_ENCODINGS, 0, 2, 0x100, 0, 0x200, 0, 0, 0};
    struct code index = {BASE, (const uint8_t *)words, sizeof words};
    ck_assert_uint_eq(ehframe_index_count_up_to(index, BASE + 0xff), 0);
    ck_assert_uint_eq(ehframe_index_count_up_to(index, BASE + 0x100), 1);
    ck_assert_uint_eq(ehframe_index_count_up_to(index, BASE + 0x300), 2);
    words[2] = UINT32_MAX;
    ck_assert_uint_eq(ehframe_index_count(index), 3);
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, rows_end_at_the_stated_count_or_with_the_section);
}
