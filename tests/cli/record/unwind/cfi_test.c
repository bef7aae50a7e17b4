#include "cli/record/unwind/cfi.h"
#include "cli/record/unwind/signal_frame.h"
#include "ehframe.h"
#include "tests/support/unit.h"

#include <dwarf.h>
#include <ucontext.h>

#ifdef __x86_64__
enum { STACK = 0x70000, CODE_SIZE = 32, OLD_FP = 5, RBX = 3 };

struct outcome {
    enum frame_step step; /* STEP_PASS if there is no rule */
    uint64_t pc, sp, fp;
};

/* Takes over `rule`. */
static struct outcome apply(struct cfi_rule *rule, struct code stack)
{
    struct thread_sample sample = {.stack = stack, .has_stack_top = true};
    struct machine_frame frame = {
        .sample = &sample, .registers = {[REGISTER_SP] = STACK, [REGISTER_FP] = OLD_FP, [RBX] = STACK + 8}};
    memcpy(frame.caller, frame.registers, sizeof frame.caller);
    enum frame_step step = rule ? cfi_rule_apply(rule, &frame) : STEP_PASS;
    cfi_rule_free(rule);
    return (struct outcome){step, frame.caller[REGISTER_PC], frame.caller[REGISTER_SP],
                            frame.caller[REGISTER_FP]};
}

static struct outcome step_at(const uint8_t *operations, size_t size, uint64_t offset)
{
    static const uint64_t words[] = {11, STACK + 24, 33};
    struct bytes tables = {0};
    long header = ehframe_put(&tables, EM_X86_64, CODE_SIZE, (struct frame_rules){operations, size}, 0);
    struct cfi_rule *rule = cfi_rule_read_tables(tables.items, tables.count, header, CODE_SIZE, offset);
    vec_free(&tables);
    return apply(rule, (struct code){STACK, (const uint8_t *)words, sizeof words});
}

#define STEP_AT(offset, ...)                                                                                 \
    step_at((const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}), offset)

static void assert_caller(struct outcome outcome, uint64_t pc, uint64_t sp, uint64_t fp)
{
    ck_assert_int_eq(outcome.step, STEP_CALLER);
    ck_assert_uint_eq(outcome.pc, pc);
    ck_assert_uint_eq(outcome.sp, sp);
    ck_assert_uint_eq(outcome.fp, fp);
}

static struct outcome step_in_growing_frame(uint64_t offset)
{
    return STEP_AT(offset, DW_CFA_advance_loc | 4, DW_CFA_def_cfa_offset, 24, DW_CFA_offset | REGISTER_FP, 3,
                   DW_CFA_advance_loc | 4, DW_CFA_def_cfa_offset, 32, DW_CFA_advance_loc | 4,
                   DW_CFA_undefined, REGISTER_PC);
}

START_TEST(rule_depends_on_the_place_in_the_function)
{
    assert_caller(step_in_growing_frame(3), 11, STACK + 8, OLD_FP);
    assert_caller(step_in_growing_frame(4), 33, STACK + 24, 11);
    ck_assert_int_eq(step_in_growing_frame(8).step, STEP_TRUNCATED);
    ck_assert_int_eq(step_in_growing_frame(12).step, STEP_OUTERMOST);
    ck_assert_int_eq(step_in_growing_frame(CODE_SIZE).step, STEP_PASS);
}

START_TEST(frame_may_hang_on_any_register_or_on_a_slot)
{
    assert_caller(STEP_AT(0, DW_CFA_def_cfa, RBX, 16), 33, STACK + 24, OLD_FP);
    assert_caller(STEP_AT(0, DW_CFA_def_cfa_expression, 3, DW_OP_breg7, 8, DW_OP_deref), 33, STACK + 24,
                  OLD_FP);
    assert_caller(STEP_AT(0, DW_CFA_register, REGISTER_FP, RBX), 11, STACK + 8, STACK + 8);
}

START_TEST(register_that_was_popped_keeps_its_value)
{
    assert_caller(STEP_AT(0, DW_CFA_offset | REGISTER_FP, 2), 11, STACK + 8, OLD_FP);
}

START_TEST(broken_expression_gives_no_caller)
{
    ck_assert_int_eq(STEP_AT(0, DW_CFA_def_cfa_expression, 2, DW_OP_lit1, DW_OP_plus).step, STEP_TRUNCATED);
    ck_assert_int_eq(STEP_AT(0, DW_CFA_def_cfa_expression, 2, DW_OP_breg31, 0).step, STEP_TRUNCATED);
}

START_TEST(signal_frame_is_known_by_its_instructions)
{
    static const uint8_t code[] = {0x90, 0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05};
    ucontext_t context = {.uc_mcontext.gregs = {[REG_RIP] = 1, [REG_RSP] = 2, [REG_RBP] = 3}};
    struct outcome outcome = apply(signal_frame_rule((struct code){0, code + 1, sizeof code - 1}),
                                   (struct code){STACK, (uint8_t *)&context, sizeof context});
    ck_assert(outcome.step == STEP_RESUMED && outcome.pc == 1 && outcome.sp == 2 && outcome.fp == 3);
    ck_assert_ptr_null(signal_frame_rule((struct code){0, code, sizeof code}));
}
#endif

void unit_tests(TCase *tests)
{
    (void)tests;
#ifdef __x86_64__
    tcase_add_test(tests, rule_depends_on_the_place_in_the_function);
    tcase_add_test(tests, frame_may_hang_on_any_register_or_on_a_slot);
    tcase_add_test(tests, register_that_was_popped_keeps_its_value);
    tcase_add_test(tests, broken_expression_gives_no_caller);
    tcase_add_test(tests, signal_frame_is_known_by_its_instructions);
#endif
}
