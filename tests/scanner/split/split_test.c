#include "tests/scanner/scene.h"

/* Scans, and expects exactly two functions, of which the second ends at `scene.at`. */
#define assert_two(first, first_end, second)                                                                 \
    do {                                                                                                     \
        scan();                                                                                              \
        ck_assert_uint_eq(scene.count, 2);                                                                   \
        assert_found(0, first, first_end);                                                                   \
        assert_found(1, second, scene.at);                                                                   \
    } while (0)

#define assert_one(start)                                                                                    \
    do {                                                                                                     \
        scan();                                                                                              \
        ck_assert_uint_eq(scene.count, 1);                                                                   \
        assert_found(0, start, scene.at);                                                                    \
    } while (0)

START_TEST(padding_parts_functions)
{
    put(WORK WORK "c3");
    pad((const char *[]){"00", "cc", "90"}[_i], 16);
    size_t second = put(OTHER_WORK "c3");
    assert_two(0, 21, second);
}

START_TEST(packed_functions_are_parted)
{
    put(_i ? ENTER WORK LEAVE : WORK "c3");
    size_t second = put(_i ? ENTER OTHER_WORK LEAVE : OTHER_WORK "c3");
    assert_two(0, second, second);
}

START_TEST(headers_and_constants_are_left_out)
{
    put(HEADER "000000000000f83f 0000000000001040");
    size_t first = put(WORK WORK WORK "c3"), end = put("03000000a1040000 9700077301dc0008");
    pad("00", 16);
    put(HEADER);
    size_t second = put(OTHER_WORK OTHER_WORK "c3");
    assert_two(first, end, second);
}

START_TEST(entry_starts_at_its_nops_though_short_instructions_follow)
{
    size_t end = (put(WORK WORK "c3"), scene.at);
    put("0f0b 0000");
    pad("00", 64);
    put("0000000000000000 5853c640b5240000");
    size_t second = put("9090909090 33c0 33c9 488b7c2420" OTHER_WORK OTHER_WORK "c3");
    assert_two(0, end, second);
}

START_TEST(second_entry_that_branches_to_the_first_is_inside)
{
    put(ENTER WORK "e8 02000000" LEAVE);
    put("8b542418 83fa02");
    put_relative("0f83", BASE);
    put(WORK WORK "c3");
    assert_one(0);
}

START_TEST(header_that_decodes_is_left_out)
{
    uint64_t seed = 3;
    size_t exact = 0;
    for (size_t i = 0; i < 1000; i++) {
        put_absolute("", (unit_random(&seed) | UINT64_C(1) << 41) >> 1);
        put_absolute("", (unit_random(&seed) | UINT64_C(1) << 41) >> 1);
        size_t start = put(WORK WORK "c3");
        scan();
        exact += scene.found[function_at(start)].start == start;
        pad("00", 64);
    }
    ck_assert_uint_ge(exact, 995); /* some pointers are good code */
    ck_assert_uint_le(scene.count, 1020);
}

START_TEST(pointers_into_the_same_heap_are_never_code)
{
    uint64_t seed = 5 + _i;
    for (size_t i = 0; i < 2000; i++) {
        for (size_t word = 0; word < 4; word++) {
            put_absolute("", 2 * word);
            put_absolute("", BASE + (int32_t)unit_random(&seed));
        }
        size_t start = put(ENTER WORK LEAVE), end = scene.at;
        pad("00", 64);
        if (scene.at % TRACKER_PAGE == 0 || i % 3 == 0) {
            scan();
            assert_found(function_at(start), start, end);
        }
    }
}

START_TEST(prologue_that_spells_a_pointer_into_the_same_heap_is_code)
{
    put(ENTER "b87f000000" WORK LEAVE); /* its first word is 0x7fb8e5894855, which is close to BASE */
    assert_one(0);
}

START_TEST(traces_that_are_written_downwards_meet_exactly)
{
    enum { SIZE = 45 };
    size_t top = 512 + _i;
    for (size_t i = 0; i < 2; i++) {
        size_t start = top - (i + 1) * SIZE;
        scene.at = start - 2;
        put("fe00 41c786 38f1ffff 13000000 f2410f10ae60f0ffff" WORK WORK);
        put_relative("e9", NATIVE);
        scan();
        assert_found(i, start, start + SIZE);
    }
}

START_TEST(tail_call_does_not_join)
{
    put(ENTER WORK "5d");
    size_t end = put_relative("e9", 0) + 5;
    pad("90", 16);
    bind(end);
    size_t second = put(_i ? ENTER WORK LEAVE : WORK "c3");
    assert_two(0, end, second);
}

START_TEST(branch_across_several_padded_blocks_is_a_tail_call_unless_registers_are_saved)
{
    put(_i ? "53" : "");
    size_t branch = put_relative("0f84", 0) + 6;
    for (size_t i = 0; i < 4; i++) {
        put(WORK "c3");
        pad("90", 8);
    }
    bind(branch);
    put(OTHER_WORK "c3");
    scan();
    ck_assert_uint_eq(scene.count, _i ? 1 : 5);
}

START_TEST(call_that_never_returns_ends_a_function)
{
    put(ENTER WORK);
    size_t end = put_relative("e8", NATIVE) + 5;
    pad(_i ? "90" : "00", 16);
    size_t second = put(ENTER WORK LEAVE);
    assert_two(0, end, second);
}

START_TEST(aligned_loop_and_slow_path_stay_inside)
{
    put(ENTER WORK);
    size_t slow = put_relative("0f84", 0) + 6, over = put_relative("e9", 0) + 5;
    pad("90", 16);
    size_t loop = put(OTHER_WORK);
    bind(over);
    put(WORK);
    put_relative("0f85", BASE + loop);
    put(LEAVE);
    bind(slow);
    put(ENTER WORK LEAVE);
    assert_one(0);
}

START_TEST(jump_table_and_its_cases_stay_inside)
{
    put(ENTER WORK);
    size_t otherwise = put_relative("0f87", 0) + 6, table = put_relative("4c8d15", 0) + 7;
    put("41ff24c2");
    pad("90", 8);
    bind(table);
    for (size_t i = 0, cases = scene.at + 32; i < 4; i++)
        put_absolute("", BASE + cases + 23 * i);
    put_times(WORK OTHER_WORK LEAVE, 4);
    bind(otherwise);
    put(LEAVE);
    assert_one(0);
}

START_TEST(arguments_of_a_trap_stay_inside)
{
    put(HEADER);
    size_t start = put(WORK WORK "7403 cc5208" WORK "7404 cc0e0000" WORK "c3");
    assert_one(start);
}

START_TEST(handlers_behind_a_function_with_a_header_stay_inside)
{
    put(HEADER);
    size_t start = put(WORK WORK "c3");
    pad("f4", 32);
    put_absolute("48bb", 0);
    put_relative("e9", NATIVE);
    put(WORK);
    put_relative("e9", NATIVE);
    assert_one(start);
}

START_TEST(entries_that_share_slow_paths_are_one_function)
{
    put(HEADER);
    size_t start = put(WORK WORK), slow = put_relative("0f85", 0) + 6;
    put("c3");
    pad("90", 16);
    put(HEADER WORK WORK "c3");
    bind(slow);
    put(OTHER_WORK "c3");
    assert_one(start);
}

START_TEST(trace_that_opens_like_the_last_is_parted_from_it)
{
    put_absolute("48b8", NATIVE);
    size_t guard = put_relative("0f8c", 0) + 6;
    put(OTHER_WORK);
    put_relative("e9", BASE);
    ck_assert_uint_eq(scene.at % 16, 0);
    bind(guard);
    size_t second = put_absolute("48b8", NATIVE);
    put(WORK "c3");
    assert_two(0, second, second);
}

START_TEST(vector_instructions_that_capstone_lacks_do_not_derail)
{
    put(ENTER);
    put_times("62f27d4850c1 62f2764852c2 62f57c4858c1", 20); /* VNNI, BF16, FP16 */
    put(LEAVE);
    assert_one(0);
}

START_TEST(interpreter_is_one_function_even_if_born_in_two_scans)
{
    for (size_t handler = 0; handler < 60; handler++) {
        put(HEADER WORK "410fb65d01");
        put_absolute("49ba", NATIVE);
        put("41ff24da");
        pad("00", 32);
        if (handler == 39)
            scan();
    }
    size_t method = put(HEADER ENTER WORK WORK LEAVE) + 16;
    scan();
    for (size_t handler = 16; handler < method; handler += 64)
        ck_assert_uint_eq(function_at(handler), 0);
    ck_assert_uint_ne(function_at(method), 0);
}

START_TEST(stubs_among_data_are_covered_by_two_records)
{
    put_times("5d00 ff2510000000 5f05360110000000 5b60495300000000 6060495300000000", 256);
    scan();
    ck_assert_uint_eq(scene.count, 2);
    for (size_t stub = 2; stub < scene.at; stub += 32)
        ck_assert_uint_eq(function_at(stub), 0);
}

#define ARM_ENTER "fd7bbfa9 fd030091 "
#define ARM_WORK "010040f9 21200091 010000f9 "
#define ARM_LEAVE "fd7bc1a8 c0035fd6 "

START_TEST(aarch64_functions_are_parted_and_keep_their_pools)
{
    scene_open(EM_AARCH64);
    put(HEADER);
    size_t first = put(ARM_ENTER ARM_WORK "42000058 03000014 1032547698000000" ARM_WORK ARM_LEAVE);
    size_t end = put("00000000" HEADER), second = put(ARM_ENTER ARM_WORK ARM_LEAVE);
    assert_two(first, end, second);
}

START_TEST(aarch64_function_has_its_entry_nop_its_stubs_and_its_last_pool)
{
    scene_open(EM_AARCH64);
    put(HEADER);
    size_t start = put("1f2003d5" ARM_ENTER ARM_WORK ARM_LEAVE);
    pad("00", 64);
    put("48000058 00011fd6 00df531b55000000"); /* ldr x8, .+8; br x8 */
    assert_one(start);
}

START_TEST(aarch64_leaf_alone_in_a_page_is_found)
{
    scene_open(EM_AARCH64);
    put("40058052 c0035fd6");
    assert_one(0);
}

void unit_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, scene_open_x86, scene_close);
    tcase_add_loop_test(tests, padding_parts_functions, 0, 3);
    tcase_add_loop_test(tests, packed_functions_are_parted, 0, 2);
    tcase_add_test(tests, headers_and_constants_are_left_out);
    tcase_add_test(tests, entry_starts_at_its_nops_though_short_instructions_follow);
    tcase_add_test(tests, second_entry_that_branches_to_the_first_is_inside);
    tcase_add_test(tests, header_that_decodes_is_left_out);
    tcase_add_loop_test(tests, pointers_into_the_same_heap_are_never_code, 0, 3);
    tcase_add_test(tests, prologue_that_spells_a_pointer_into_the_same_heap_is_code);
    tcase_add_loop_test(tests, traces_that_are_written_downwards_meet_exactly, 0, 16);
    tcase_add_loop_test(tests, tail_call_does_not_join, 0, 2);
    tcase_add_loop_test(tests, branch_across_several_padded_blocks_is_a_tail_call_unless_registers_are_saved,
                        0, 2);
    tcase_add_loop_test(tests, call_that_never_returns_ends_a_function, 0, 2);
    tcase_add_test(tests, aligned_loop_and_slow_path_stay_inside);
    tcase_add_test(tests, jump_table_and_its_cases_stay_inside);
    tcase_add_test(tests, arguments_of_a_trap_stay_inside);
    tcase_add_test(tests, handlers_behind_a_function_with_a_header_stay_inside);
    tcase_add_test(tests, entries_that_share_slow_paths_are_one_function);
    tcase_add_test(tests, trace_that_opens_like_the_last_is_parted_from_it);
    tcase_add_test(tests, vector_instructions_that_capstone_lacks_do_not_derail);
    tcase_add_test(tests, interpreter_is_one_function_even_if_born_in_two_scans);
    tcase_add_test(tests, stubs_among_data_are_covered_by_two_records);
    tcase_add_test(tests, aarch64_functions_are_parted_and_keep_their_pools);
    tcase_add_test(tests, aarch64_function_has_its_entry_nop_its_stubs_and_its_last_pool);
    tcase_add_test(tests, aarch64_leaf_alone_in_a_page_is_found);
}
