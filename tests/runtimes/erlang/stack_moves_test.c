#include "runtimes/erlang/recorder/stack_moves.h"
#include "tests/support/unit.h"

#include <elf.h>
#include <string.h>

#define CODE(text) ((struct code){0x1000, (const uint8_t *)(text), sizeof(text) - 1})
#define GROW_16 "\x48\x83\xec\x10"
#define POP_8 "\x48\x83\xc4\x08"
#define POP_16 "\x48\x83\xc4\x10"
#define POP_256 "\x48\x81\xc4\x00\x01\x00\x00"
#define CALL_OUT "\xe8\x00\x10\x00\x00"
#define JUMP_OUT "\xe9\x00\x10\x00\x00"
#define SKIP(bytes) "\x74" bytes /* je */
#define RET "\xc3"

#ifdef __x86_64__
static struct decoder *decoder;

static void set_up(void)
{
    decoder = decoder_open(EM_X86_64);
}

static void tear_down(void)
{
    decoder_close(decoder);
}

START_TEST(frame_is_what_the_way_out_pops)
{
    ck_assert_uint_eq(erlang_frame_size(decoder, CODE(GROW_16 CALL_OUT POP_16 RET), 0), 0);
    ck_assert_uint_eq(erlang_frame_size(decoder, CODE(GROW_16 CALL_OUT POP_16 RET), 4), 16);
    ck_assert_uint_eq(erlang_frame_size(decoder, CODE(POP_8 CALL_OUT POP_256 JUMP_OUT), 0), 264);
}

START_TEST(way_out_is_not_taken_through_an_error)
{
    ck_assert_uint_eq(erlang_frame_size(decoder, CODE(SKIP("\x05") JUMP_OUT POP_8 RET), 0), 8);
    ck_assert_uint_eq(erlang_frame_size(decoder, CODE(SKIP("\x0a") CALL_OUT POP_16 RET POP_8 RET), 0), 8);
}

START_TEST(stack_pointer_is_kept_where_it_is_taken_back_from)
{
    ck_assert_int_eq(erlang_stack_kept(decoder, CODE(CALL_OUT "\x48\x89\xec" RET), 0), KEPT_IN_RBP);
    ck_assert_int_eq(erlang_stack_kept(decoder, CODE(CALL_OUT "\x49\x8b\x65\x58" RET), 0), KEPT_IN_PROCESS);
    ck_assert_int_eq(erlang_stack_kept(decoder, CODE(JUMP_OUT "\x48\x89\xec" RET), 0), KEPT_UNKNOWN);
}

START_TEST(any_bytes_give_a_frame_within_what_they_pop)
{
    uint64_t seed = 1;
    uint8_t bytes[64];
    for (int round = 0; round < 2000; round++) {
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = unit_random(&seed);
        struct code code = {0x1000, bytes, sizeof bytes};
        size_t offset = unit_random(&seed) % (sizeof bytes + 1);
        bool pops = memmem(bytes, sizeof bytes, "\x48\x83", 2) || memmem(bytes, sizeof bytes, "\x48\x81", 2);
        ck_assert(pops || erlang_frame_size(decoder, code, offset) == 0);
    }
}
#endif

void unit_tests(TCase *tests)
{
    (void)tests;
#ifdef __x86_64__
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, frame_is_what_the_way_out_pops);
    tcase_add_test(tests, way_out_is_not_taken_through_an_error);
    tcase_add_test(tests, stack_pointer_is_kept_where_it_is_taken_back_from);
    tcase_add_test(tests, any_bytes_give_a_frame_within_what_they_pop);
#endif
}
