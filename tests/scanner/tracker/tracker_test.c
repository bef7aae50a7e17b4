#include "tests/scanner/scene.h"

static struct range addresses(size_t start, size_t end)
{
    return (struct range){BASE + start, BASE + end};
}

START_TEST(whole_function_is_reported_in_its_scan_and_backdated)
{
    uint64_t before = scene.now;
    scene.at = 64;
    put(ENTER WORK LEAVE);
    ck_assert_int_eq(scan(), CHANGE_NEW_CODE);
    assert_found(0, 64, scene.at);
    ck_assert_uint_eq(scene.found[0].stamp, before);
    ck_assert_uint_eq(scene.next, NEVER);
    ck_assert_int_eq(feed(0, scene.now), CHANGE_NONE);
}

START_TEST(tiny_functions_are_found)
{
    static const char *const tiny[] = {"b82a000000 c3", "31c0 c3", "8d0437 c3", "ffcf 75fc c3", "e900000100"};
    for (size_t i = 0; i < COUNT_OF(tiny); i++) {
        scene.at = i * TRACKER_PAGE;
        size_t start = put(tiny[i]);
        scan();
        assert_found(i, start, scene.at);
    }
}

START_TEST(zeros_at_the_end_belong_to_the_function)
{
    put(WORK);
    put_relative("e9", BASE + scene.at + 5 + 0x20000);
    scan();
    assert_found(0, 0, scene.at);
}

START_TEST(code_filled_from_the_top_down_is_cut_at_each_write)
{
    size_t top = 2 * TRACKER_PAGE + 40, older = 0;
    for (size_t i = 0; i < 4; i++) {
        scene.at = top -= 16;
        put(WORK);
        put_relative("e9", older ? BASE + older : NATIVE);
        older = top;
        top--;
        scan();
        assert_found(i, older, older + 15);
        ck_assert_uint_eq(scene.found[i].function, i);
    }
}

START_TEST(function_keeps_its_few_bytes_in_another_page)
{
    for (size_t inside = 1; inside < 36; inside++) {
        scene_open_x86();
        size_t start = scene.at = TRACKER_PAGE - inside;
        put(ENTER WORK WORK WORK LEAVE);
        scan();
        assert_found(0, start, scene.at);
    }
}

START_TEST(half_written_function_waits_for_its_end)
{
    uint64_t before = scene.now;
    put(ENTER WORK WORK WORK "488b");
    scan();
    ck_assert_uint_eq(scene.count, 0);
    ck_assert_uint_eq(scene.next, scene.now + TRACKER_TIMEOUT);
    ck_assert(tracker_has_code(scene.tracker, addresses(0, 1)));
    put("07" LEAVE);
    scan();
    assert_found(0, 0, scene.at);
    ck_assert_uint_eq(scene.found[0].stamp, before);
    ck_assert_uint_eq(scene.next, NEVER);
}

START_TEST(branch_to_unwritten_bytes_waits)
{
    put(ENTER WORK "7402" LEAVE);
    scan();
    ck_assert_uint_eq(scene.count, 0);
    put(WORK LEAVE);
    scan();
    assert_found(0, 0, scene.at);
}

START_TEST(wait_times_out_and_the_rest_joins_later)
{
    put(ENTER WORK WORK WORK);
    scan();
    for (uint64_t deadline = scene.next; scene.now < deadline; scan())
        ck_assert_uint_eq(scene.count, 0);
    assert_found(0, 0, scene.at);
    put(OTHER_WORK LEAVE);
    scan();
    ck_assert_uint_eq(function_at(scene.at - 1), 0);
}

START_TEST(last_scan_and_unmapping_do_not_wait)
{
    put(ENTER WORK WORK WORK);
    scan();
    if (_i)
        tracker_forget(scene.tracker, addresses(0, TRACKER_PAGE));
    else
        tracker_settle(scene.tracker, scene.now, true);
    assert_found(0, 0, scene.at);
    ck_assert(tracker_has_code(scene.tracker, addresses(0, TRACKER_PAGE)) == !_i);
}

START_TEST(waiting_code_is_reported_before_it_is_overwritten)
{
    put_times(WORK, 8);
    scan();
    scene.at = 0;
    put_times(OTHER_WORK, 8);
    put("c3");
    scan();
    ck_assert_uint_eq(scene.count, 2);
    ck_assert_uint_lt(scene.found[0].stamp, scene.found[1].stamp);
}

START_TEST(second_page_seen_first_is_one_function)
{
    size_t start = scene.at = TRACKER_PAGE - 39;
    put_times(WORK, 10);
    put("c3");
    feed(TRACKER_PAGE, scene.now);
    tracker_settle(scene.tracker, scene.now, false);
    scan();
    for (size_t offset = start; offset < scene.at; offset++)
        ck_assert_uint_eq(function_at(offset), 0);
}

START_TEST(new_code_takes_its_earliest_stamp_and_an_overwrite_its_latest)
{
    for (size_t round = 0; round < 2; round++) {
        scene.at = TRACKER_PAGE - 100;
        put_times(round ? OTHER_WORK : WORK, 20);
        put("c3");
        feed(0, scene.now + SCAN_INTERVAL);
        feed(TRACKER_PAGE, scene.now);
        tracker_settle(scene.tracker, scene.now + SECOND, false);
        ck_assert_uint_eq(scene.found[round].stamp, scene.now + round * SCAN_INTERVAL);
        scene.now += 4 * SCAN_INTERVAL;
    }
}

START_TEST(symbol_is_not_reported_and_bounds_its_neighbours)
{
    uint64_t before = scene.now;
    put(WORK WORK "c3");
    size_t symbol = put(ENTER WORK "ffd0" LEAVE), after = put(OTHER_WORK "c3");
    feed(0, before);
    ck_assert_uint_eq(tracker_note_symbol(scene.tracker, addresses(symbol, after)), before);
    scan();
    ck_assert_uint_eq(scene.count, 2);
    assert_found(0, 0, symbol);
    assert_found(1, after, scene.at);
    scene.memory[symbol + 10]++;
    ck_assert_int_eq(scan(), CHANGE_PATCH);
    ck_assert_uint_eq(tracker_note_symbol(scene.tracker, addresses(symbol, after)), before);
    ck_assert_uint_eq(tracker_note_symbol(scene.tracker, addresses(9000, 9010)), 0);
}

START_TEST(fixed_code_is_read_in_place_and_is_no_change_when_its_page_is_fed)
{
    uint8_t copy[64];
    put(ENTER WORK LEAVE);
    struct range fixed = addresses(0, scene.at);
    ck_assert_int_eq(tracker_add_fixed(scene.tracker, fixed), 0);
    tracker_note_symbol(scene.tracker, fixed);
    tracker_read(scene.tracker, addresses(0, sizeof copy), copy);
    ck_assert_mem_eq(copy, scene.memory, sizeof copy);
    size_t neighbour = put(ENTER OTHER_WORK LEAVE);
    scan();
    ck_assert_uint_eq(scene.count, 1);
    assert_found(0, neighbour, scene.at);
    tracker_forget(scene.tracker, addresses(0, TRACKER_PAGE));
    tracker_read(scene.tracker, addresses(0, 1), copy);
    ck_assert_uint_eq(copy[0], 0);
}

START_TEST(symbol_keeps_its_name_while_a_collector_moves_its_pointers)
{
    uint64_t seed = 9;
    size_t sites[24], rewrites = 0;
    put(ENTER);
    for (size_t i = 0; i < COUNT_OF(sites); i++) {
        sites[i] = put_absolute("48b8", 0) + 2;
        put(i % 4 ? "" : "ffd0");
    }
    put(LEAVE);
    for (int round = 0; round < 3000; round++) {
        uint64_t pointer = unit_random(&seed);
        memcpy(scene.memory + sites[round % COUNT_OF(sites)], &pointer, sizeof pointer);
        rewrites += feed(0, scene.now) == CHANGE_REPLACED_CODE;
        tracker_note_symbol(scene.tracker, addresses(0, scene.at));
    }
    ck_assert_uint_eq(rewrites, 0);
}

START_TEST(symbol_that_calls_nothing_loses_its_name_to_any_other)
{
    put(ENTER WORK LEAVE);
    feed(0, scene.now);
    tracker_note_symbol(scene.tracker, addresses(0, scene.at));
    scene.memory[10]++;
    ck_assert_int_eq(scan(), CHANGE_REPLACED_CODE);
    assert_found(0, 0, scene.at);
}

START_TEST(part_of_a_page_is_kept_whatever_it_holds)
{
    uint8_t copy[8], expected[] = {0, 0, 't', 'e', 'x', 't', 0, 0};
    tracker_feed(scene.tracker, (struct code){BASE + TRACKER_PAGE - 2, expected + 2, 4}, scene.now);
    tracker_note_symbol(scene.tracker, addresses(TRACKER_PAGE - 2, TRACKER_PAGE + 2));
    scan();
    tracker_read(scene.tracker, addresses(TRACKER_PAGE - 4, TRACKER_PAGE + 4), copy);
    ck_assert_mem_eq(copy, expected, sizeof copy);
}

START_TEST(heaps_and_text_are_data_and_get_no_shadow)
{
    uint64_t seed = 5;
    while (scene.at < 32 * TRACKER_PAGE) {
        uint64_t random = unit_random(&seed);
        double number = (double)random / 7;
        if (_i == 0)
            put_absolute("", random % 3 ? BASE + (random >> 24) * 8 : random >> 36);
        else if (_i == 1)
            put_bytes(&number, sizeof number);
        else
            put_bytes(&"The Heap HAS 39 words, IN CAPITALS too.\n"[random % 32], 8);
    }
    ck_assert_int_eq(scan(), CHANGE_DATA);
    ck_assert_uint_eq(scene.count, 0);
    static uint8_t copy[32 * TRACKER_PAGE], zeros[sizeof copy];
    tracker_read(scene.tracker, addresses(0, sizeof copy), copy);
    ck_assert_mem_eq(copy, zeros, sizeof copy);
}

START_TEST(small_function_in_a_page_full_of_pointers_is_found)
{
    put_times(HEADER, 100);
    size_t start = put(ENTER "b807000000 01f8 31f8 8d0440 ffcf 75f5" LEAVE), end = scene.at;
    pad("00", 16);
    put_times(HEADER, 200);
    scan();
    ck_assert_uint_eq(scene.count, 1);
    assert_found(0, start, end);
}

START_TEST(counter_beside_code_is_data)
{
    put(HEADER ENTER WORK LEAVE);
    scan();
    scene.memory[0]++;
    ck_assert_int_eq(scan(), CHANGE_DATA);
    ck_assert_uint_eq(scene.count, 1);
}

START_TEST(moved_copy_has_the_tag_of_its_original_and_a_twin_has_not)
{
    for (size_t copy = 0; copy < 3; copy++) {
        put_absolute("", NATIVE + (copy == 2 ? 0x140 : 0x40));
        put_absolute("", BASE + scene.at + 8);
        put(ENTER WORK WORK LEAVE);
        pad("00", 256);
        scan();
    }
    ck_assert_uint_eq(scene.count, 3);
    ck_assert_uint_eq(scene.found[0].tag, scene.found[1].tag);
    ck_assert_uint_ne(scene.found[0].tag, scene.found[2].tag);
}

START_TEST(headerless_functions_of_one_shape_have_different_tags)
{
    for (size_t copy = 0; copy < 2; copy++) {
        put(ENTER WORK WORK WORK WORK WORK WORK);
        put(_i ? LEAVE : "e9 00 00 00 10");
        pad("00", 256);
        scan();
    }
    ck_assert_uint_eq(scene.count, 2);
    ck_assert(scene.found[0].tag && scene.found[1].tag && scene.found[0].tag != scene.found[1].tag);
}

START_TEST(with_no_decoder_each_write_is_a_function)
{
    scene_open(EM_NONE);
    scene.at = 32;
    put_times("13579bdf", 16);
    scan();
    assert_found(0, 32, scene.at);
    scene.memory[40]++;
    ck_assert_int_eq(scan(), CHANGE_PATCH);
    scene.at = 32;
    put_times("2468ace1", 16);
    ck_assert_int_eq(scan(), CHANGE_REPLACED_CODE);
    assert_found(1, 32, scene.at);
}

START_TEST(every_function_of_a_large_write_is_cut_alike)
{
    enum { SIZE = 400 };
    while (scene.at + SIZE < SCENE_SIZE) {
        put(HEADER ENTER);
        put_times(WORK, 37);
        put(LEAVE);
        pad("00", 16);
    }
    scan();
    ck_assert_uint_eq(scene.count, scene.at / SIZE);
    for (size_t i = 0; i < scene.count; i++)
        assert_found(i, i * SIZE + 16, i * SIZE + 392);
}

START_TEST(huge_function_comes_in_parts_under_one_name)
{
    put(ENTER);
    put_times(WORK, 60000);
    put(LEAVE);
    scan();
    for (size_t offset = 0; offset < scene.at; offset++)
        if (!sighting_at(offset) || sighting_at(offset)->function)
            ck_abort_msg("%#zx is not in the first function", offset);
}

void unit_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, scene_open_x86, scene_close);
    tcase_add_test(tests, whole_function_is_reported_in_its_scan_and_backdated);
    tcase_add_test(tests, tiny_functions_are_found);
    tcase_add_test(tests, zeros_at_the_end_belong_to_the_function);
    tcase_add_test(tests, code_filled_from_the_top_down_is_cut_at_each_write);
    tcase_add_test(tests, function_keeps_its_few_bytes_in_another_page);
    tcase_add_test(tests, half_written_function_waits_for_its_end);
    tcase_add_test(tests, branch_to_unwritten_bytes_waits);
    tcase_add_test(tests, wait_times_out_and_the_rest_joins_later);
    tcase_add_loop_test(tests, last_scan_and_unmapping_do_not_wait, 0, 2);
    tcase_add_test(tests, waiting_code_is_reported_before_it_is_overwritten);
    tcase_add_test(tests, second_page_seen_first_is_one_function);
    tcase_add_test(tests, new_code_takes_its_earliest_stamp_and_an_overwrite_its_latest);
    tcase_add_test(tests, symbol_is_not_reported_and_bounds_its_neighbours);
    tcase_add_test(tests, fixed_code_is_read_in_place_and_is_no_change_when_its_page_is_fed);
    tcase_add_test(tests, symbol_keeps_its_name_while_a_collector_moves_its_pointers);
    tcase_add_test(tests, symbol_that_calls_nothing_loses_its_name_to_any_other);
    tcase_add_test(tests, part_of_a_page_is_kept_whatever_it_holds);
    tcase_add_loop_test(tests, heaps_and_text_are_data_and_get_no_shadow, 0, 3);
    tcase_add_test(tests, small_function_in_a_page_full_of_pointers_is_found);
    tcase_add_test(tests, counter_beside_code_is_data);
    tcase_add_test(tests, moved_copy_has_the_tag_of_its_original_and_a_twin_has_not);
    tcase_add_loop_test(tests, headerless_functions_of_one_shape_have_different_tags, 0, 2);
    tcase_add_test(tests, with_no_decoder_each_write_is_a_function);
    tcase_add_test(tests, every_function_of_a_large_write_is_cut_alike);
    tcase_add_test(tests, huge_function_comes_in_parts_under_one_name);
}
