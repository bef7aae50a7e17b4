#include "tests/scanner/scene.h"

enum { COLD = 2 * TRACKER_PAGE };

static size_t cold_end;

static void open_with_cold_area(void)
{
    scene_open_x86();
    cold_end = COLD;
}

/* Appends a stub to the cold area, and returns its address. */
static uint64_t new_stub(void)
{
    size_t hot = scene.at;
    scene.at = cold_end;
    size_t stub = put("56 57" WORK);
    put_relative("e9", NATIVE);
    cold_end = scene.at;
    scene.at = hot;
    return BASE + stub;
}

/* Starts a function whose one branch waits for its block. Returns the offset behind that branch. */
static size_t put_entry(void)
{
    put("4155 4154" WORK);
    put_relative("0f84", new_stub());
    return put(WORK "c3");
}

START_TEST(cold_part_has_the_name_of_its_function)
{
    put_entry();
    scan();
    ck_assert_uint_eq(function_at(COLD), function_at(0));
}

START_TEST(block_added_behind_another_function_goes_to_the_one_that_branches_to_it)
{
    size_t first_branch = put_entry();
    scan();
    size_t second = scene.at, second_branch = put_entry();
    scan();
    bind(first_branch);
    size_t first_block = put(OTHER_WORK "c3");
    bind(second_branch);
    size_t second_block = put(OTHER_WORK "c3");
    scan();
    ck_assert_uint_ne(function_at(0), function_at(second));
    ck_assert_uint_eq(function_at(first_block), function_at(0));
    ck_assert_uint_eq(function_at(second_block), function_at(second));
}

START_TEST(block_that_replaces_the_last_jump_continues_the_function)
{
    put("4155" WORK);
    size_t jump = put_relative("e9", new_stub());
    scan();
    scene.at = jump;
    put(OTHER_WORK "c3");
    scan();
    assert_found(scene.count - 1, jump, scene.at);
    ck_assert_uint_eq(function_at(jump), function_at(0));
}

START_TEST(callee_that_its_caller_falls_into_is_a_function_and_the_return_is_not)
{
    put("4155" WORK);
    size_t return_address = put_absolute("48b8", new_stub());
    size_t callee = put("498945f8" OTHER_WORK OTHER_WORK OTHER_WORK) + 4;
    put_relative("0f84", new_stub());
    put("41ff65f8");
    scan();
    size_t continuation = put(WORK "c3");
    scene.at = return_address;
    put_absolute("48b8", BASE + continuation);
    scan();
    ck_assert_uint_ne(function_at(callee), function_at(0));
    ck_assert_uint_eq(function_at(continuation), function_at(0));
}

START_TEST(stubs_may_be_seen_a_scan_before_or_after_their_blocks)
{
    size_t branches[3], starts[3], blocks[3];
    for (size_t i = 0; i < 6; i++) {
        if (i < 3) {
            starts[i] = scene.at;
            branches[i] = put_entry();
        } else {
            bind(branches[i - 3]);
            blocks[i - 3] = put(OTHER_WORK);
            put_relative("e9", new_stub());
        }
        feed(_i ? COLD : 0, scene.now);
        tracker_settle(scene.tracker, scene.now, false);
        scan();
    }
    for (size_t i = 0; i < 3; i++) {
        ck_assert_uint_eq(function_at(blocks[i]), function_at(starts[i]));
        ck_assert_uint_ne(function_at(starts[i]), function_at(starts[(i + 1) % 3]));
    }
    ck_assert_uint_eq(function_at(cold_end - 1), function_at(starts[2]));
}

START_TEST(filler_between_the_parts_is_left_for_later_blocks)
{
    enum { FRESH = COLD + TRACKER_PAGE };
    size_t branch = put_entry();
    scan();
    memset(scene.memory + FRESH, 0x1e, 2 * TRACKER_PAGE);
    scene.at = FRESH;
    cold_end = FRESH + TRACKER_PAGE;
    bind(branch);
    put(OTHER_WORK);
    put_relative("e9", new_stub());
    scan();
    ck_assert_uint_eq(function_at(FRESH), function_at(0));
    ck_assert_uint_eq(function_at(cold_end - 1), function_at(0));
    ck_assert_ptr_null(sighting_at(FRESH + 100));
}

START_TEST(side_trace_is_a_function_of_its_own)
{
    size_t exits = put_times("6a01 eb00", 4);
    put_relative("e9", NATIVE);
    pad("00", TRACKER_PAGE);
    size_t root = put(WORK);
    size_t guard = put_relative("0f84", BASE + exits) + 6;
    put_relative("e9", BASE + root);
    scan();
    bind(guard);
    size_t side = put(OTHER_WORK);
    put_relative("e9", BASE + root);
    scan();
    ck_assert_uint_ne(function_at(side), function_at(root));
    ck_assert_uint_ne(function_at(exits), function_at(root));
}

void unit_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, open_with_cold_area, scene_close);
    tcase_add_test(tests, cold_part_has_the_name_of_its_function);
    tcase_add_test(tests, block_added_behind_another_function_goes_to_the_one_that_branches_to_it);
    tcase_add_test(tests, block_that_replaces_the_last_jump_continues_the_function);
    tcase_add_test(tests, callee_that_its_caller_falls_into_is_a_function_and_the_return_is_not);
    tcase_add_loop_test(tests, stubs_may_be_seen_a_scan_before_or_after_their_blocks, 0, 2);
    tcase_add_test(tests, filler_between_the_parts_is_left_for_later_blocks);
    tcase_add_test(tests, side_trace_is_a_function_of_its_own);
}
