#include "os/stack.h"
#include "tests/support/unit.h"

#include <signal.h>

static volatile sig_atomic_t answer;
static volatile uintptr_t frame;

static void ask(int signal)
{
    (void)signal;
    answer = stack_in_signal_handler();
}

static const int handler_flags[] = {0, SA_NODEFER, SA_ONSTACK};

START_TEST(signal_handler_is_recognised)
{
    struct stack alternate;
    ck_assert(stack_map(&alternate, STACK_SIZE));
    ck_assert_int_eq(sigaltstack(&(stack_t){.ss_sp = alternate.base, .ss_size = alternate.size}, NULL), 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ask, .sa_flags = handler_flags[_i]}, NULL);
    ck_assert(!stack_in_signal_handler());
    ck_assert_int_eq(raise(SIGUSR1), 0);
    ck_assert(answer);
}

static void note_frame(void)
{
    frame = (uintptr_t)__builtin_frame_address(0);
    answer = stack_in_signal_handler();
}

START_TEST(call_runs_on_the_given_stack_and_the_search_stops_at_its_top)
{
    struct stack stack;
    ck_assert(stack_map(&stack, STACK_SIZE));
    answer = true;
    stack_call(&stack, note_frame);
    ck_assert_uint_lt(frame - (uintptr_t)stack.base, stack.size);
    ck_assert(!answer);
}

void unit_tests(TCase *tests)
{
    tcase_add_loop_test(tests, signal_handler_is_recognised, 0, COUNT_OF(handler_flags));
    tcase_add_test(tests, call_runs_on_the_given_stack_and_the_search_stops_at_its_top);
}
