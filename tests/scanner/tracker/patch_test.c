#include "tests/scanner/scene.h"

/* Has a function with `site` in it found, then `changed` written there. Returns the enum change. */
static int change_site(const char *site, const char *changed, bool calls)
{
    put(ENTER WORK);
    size_t offset = put(site);
    if (calls)
        put_relative("e8", NATIVE);
    size_t end = put(WORK LEAVE) + 12;
    scan();
    assert_found(0, 0, end);
    scene.at = offset;
    put(changed);
    scene.at = end;
    return scan();
}

static const char *const patches[][2] = {
    {"e811223300", "e855667700"},                                           /* a call's target */
    {"0f8411223300", "0f8455667700"},                                       /* a side exit's */
    {"48b8103254767f7f0000 e811223300", "48b8888888883a7f0000 e855667700"}, /* an inline cache */
    {"0f1f440000", "e911223300"},                                           /* a nop to a jump */
    {"0f1f440000", "e811223300"},                                           /* or to a call */
    {"89842400c0feff", "e911223300"},                                       /* a jump over an entry */
    {"488b8700000000", "488b8710000000"},
    {"488b07", "cc"},                                             /* a breakpoint */
    {"0f1f8000000000", "488b8710000000"},                         /* a field, once it is known */
    {"488b07 488b07 488b07 488b07", "1032547698000000 20000000"}, /* a free-list header */
};

START_TEST(patch_is_no_new_function)
{
    ck_assert_int_eq(change_site(patches[_i][0], patches[_i][1], true), CHANGE_PATCH);
    ck_assert_uint_eq(scene.count, 1);
}

static const char *const rewrites[][2] = {
    {"4883c001", "4883c002"},
    {"4869c039300000", "4869c03a300000"},
    {"b801000000", "b802000000"},
    {"4801f8", "4829f8"},
    {WORK WORK WORK WORK WORK, OTHER_WORK OTHER_WORK OTHER_WORK OTHER_WORK "488b07 488b07"},
};

START_TEST(other_arithmetic_is_a_new_function)
{
    uint64_t first = scene.now;
    ck_assert_int_eq(change_site(rewrites[_i / 2][0], rewrites[_i / 2][1], _i % 2), CHANGE_REPLACED_CODE);
    assert_found(1, 0, scene.at);
    ck_assert_uint_eq(scene.found[1].function, 1);
    ck_assert_uint_eq(scene.found[1].stamp, first + SCAN_INTERVAL);
}

START_TEST(any_constant_makes_a_new_function_of_one_with_no_sites)
{
    ck_assert_int_eq(change_site("48b81122334455667788", "48b89922334455667788", false),
                     CHANGE_REPLACED_CODE);
    assert_found(1, 0, scene.at);
}

START_TEST(shorter_function_leaves_the_old_tail_out)
{
    put(ENTER);
    put_times(WORK, 20);
    put(LEAVE);
    scan();
    scene.at = 0;
    put(ENTER OTHER_WORK OTHER_WORK LEAVE);
    scan();
    ck_assert_uint_eq(scene.count, 2);
    assert_found(1, 0, scene.at);
}

START_TEST(wiped_function_is_gone_and_its_place_is_reused)
{
    put(ENTER WORK LEAVE);
    size_t size = scene.at;
    scan();
    memset(scene.memory, _i ? 0xcc : 0, size);
    scan();
    ck_assert_uint_eq(scene.count, 1);
    ck_assert(!tracker_has_code(scene.tracker, (struct range){BASE, BASE + size}));
    scene.at = 0;
    put(ENTER WORK LEAVE);
    ck_assert_int_eq(scan(), CHANGE_NEW_CODE);
    assert_found(1, 0, size);
}

START_TEST(object_in_the_middle_of_a_dead_one_is_found_alone)
{
    put(ENTER);
    put_times(WORK, 40);
    put(LEAVE);
    scan();
    scene.at = 128;
    size_t start = put(HEADER ENTER OTHER_WORK OTHER_WORK OTHER_WORK LEAVE) + 16;
    scan();
    ck_assert_uint_eq(scene.count, 2);
    assert_found(1, start, scene.at);
}

static void put_random_function(uint64_t *seed)
{
    static const char *const steps[] = {"01f8",   "31f8", "8d0440",   "8d0480",
                                        "c1c807", "f7d0", "4883c001", WORK};
    put(ENTER);
    size_t loop = scene.at;
    for (size_t count = 1 + unit_random(seed) % 10; count--;)
        put(steps[unit_random(seed) % COUNT_OF(steps)]);
    put("ffcf 75");
    put_bytes(&(uint8_t){loop - scene.at - 1}, 1);
    put(LEAVE);
}

START_TEST(each_function_written_over_the_last_is_found_whole)
{
    uint64_t seed = 11;
    for (size_t round = 0; round < 1000; round++) {
        size_t start = scene.at = TRACKER_PAGE - 32 * _i, count = scene.count;
        put_random_function(&seed);
        if (scan() != CHANGE_NONE)
            assert_found(count, start, scene.at);
    }
}

void unit_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, scene_open_x86, scene_close);
    tcase_add_loop_test(tests, patch_is_no_new_function, 0, COUNT_OF(patches));
    tcase_add_loop_test(tests, other_arithmetic_is_a_new_function, 0, 2 * COUNT_OF(rewrites));
    tcase_add_test(tests, any_constant_makes_a_new_function_of_one_with_no_sites);
    tcase_add_test(tests, shorter_function_leaves_the_old_tail_out);
    tcase_add_loop_test(tests, wiped_function_is_gone_and_its_place_is_reused, 0, 2);
    tcase_add_test(tests, object_in_the_middle_of_a_dead_one_is_found_alone);
    tcase_add_loop_test(tests, each_function_written_over_the_last_is_found_whole, 0, 2);
}
