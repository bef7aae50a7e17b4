#include "os/bpf.h"
#include "os/filter.h"
#include "os/sys.h"
#include "tests/support/unit.h"

#include <errno.h>
#include <sys/prctl.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

/* Makes getppid fail with an errno that it computes from the call's arguments, in every way BPF has. */
static struct sock_filter arithmetic[] = {
    LOAD(nr),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getpgid, 1, 0),
    ALLOW,
    LOAD(args[1]),
    BPF_STMT(BPF_ST, 3),
    BPF_STMT(BPF_LDX | BPF_MEM, 3),
    LOAD(args[0]),
    BPF_JUMP(BPF_JMP | BPF_JGT | BPF_X, 0, 0, 2),
    BPF_STMT(BPF_ALU | BPF_SUB | BPF_X, 0),
    BPF_STMT(BPF_JMP | BPF_JA, 1),
    BPF_STMT(BPF_ALU | BPF_MUL | BPF_X, 0),
    BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, 4, 0, 1),
    BPF_STMT(BPF_ALU | BPF_NEG, 0),
    BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, 1U << 31, 0, 1),
    BPF_STMT(BPF_ALU | BPF_RSH | BPF_K, 7),
    BPF_STMT(BPF_MISC | BPF_TAX, 0),
    BPF_STMT(BPF_ALU | BPF_LSH | BPF_K, 3),
    BPF_STMT(BPF_ALU | BPF_XOR | BPF_X, 0),
    BPF_STMT(BPF_ALU | BPF_DIV | BPF_K, 5),
    BPF_STMT(BPF_ALU | BPF_AND | BPF_K, 0xff),
    BPF_STMT(BPF_ALU | BPF_ADD | BPF_K, 1),
    BPF_STMT(BPF_ALU | BPF_OR | BPF_K, SECCOMP_RET_ERRNO),
    BPF_STMT(BPF_RET | BPF_A, 0),
};

START_TEST(interpreter_agrees_with_the_kernel)
{
    struct sock_fprog program = {COUNT_OF(arithmetic), arithmetic};
    ck_assert_int_eq(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    ck_assert_int_eq(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
    uint64_t seed = 5;
    for (int i = 0; i < 500; i++) {
        struct seccomp_data call = {.nr = SYS_getpgid, .args = {unit_random(&seed), unit_random(&seed)}};
        long result = sys_raw(SYS_getpgid, (long)call.args[0], (long)call.args[1], 0, 0, 0, 0);
        ck_assert_uint_eq(bpf_run(arithmetic, COUNT_OF(arithmetic), &call), SECCOMP_RET_ERRNO | -result);
    }
}

START_TEST(broken_programs_answer_kill)
{
    struct sock_filter beyond_data[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 64), ALLOW};
    struct sock_filter beyond_end[] = {BPF_STMT(BPF_JMP | BPF_JA, UINT32_MAX), ALLOW};
    struct seccomp_data call = {0};
    ck_assert_uint_eq(bpf_run(beyond_data, 2, &call), SECCOMP_RET_KILL);
    ck_assert_uint_eq(bpf_run(beyond_end, 2, &call), SECCOMP_RET_KILL);
}

START_TEST(call_that_a_filter_forbids_is_not_made)
{
    struct filter *filter = filter_copy((uintptr_t) & (struct sock_fprog){COUNT_OF(arithmetic), arithmetic});
    filter_enforce(filter);
    ck_assert_int_eq(sys(SYS_getpgid), -EPERM);
    ck_assert_int_gt(sys(SYS_getpid), 0);
    filter_withdraw(filter);
    ck_assert_int_gt(sys(SYS_getpgid), 0);
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, interpreter_agrees_with_the_kernel);
    tcase_add_test(tests, broken_programs_answer_kill);
    tcase_add_test(tests, call_that_a_filter_forbids_is_not_made);
}
