/* What is read from /proc, and why it may be closed to us. */
#include "cli/record/attach.h"
#include "os/loaded.h"
#include "tests/support/unit.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

START_TEST(a_name_may_look_like_fields)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGURG);
    sigprocmask(SIG_SETMASK, &set, NULL);
    prctl(PR_SET_NAME, ") Z 1 (\nTgid:\t7");
    struct task_stat stat;
    ck_assert(proc_read_stat(getpid(), getpid(), &stat));
    ck_assert_str_eq(stat.name, ") Z 1 (\nTgid:\t7");
    ck_assert(!stat.has_ended);
    ck_assert_uint_eq(stat.parent, getppid());
    ck_assert_uint_eq(stat.blocked, 1U << (SIGURG - 1));
    ck_assert_int_eq(proc_status_number(getpid(), "Tgid:"), getpid());
}

START_TEST(the_loaders_list_is_found_from_outside)
{
    struct target *target = proc_open_target(getpid());
    ck_assert_ptr_nonnull(target);
    ck_assert_uint_eq(target->first_object, loaded_first());
    ck_assert_uint_eq(target->uid, geteuid());
    target_close(target);
}

START_TEST(yama_binds_root_only_at_its_highest_scope)
{
    ck_assert_ptr_null(yama_refusal(0, false).cause);
    ck_assert_ptr_null(yama_refusal(2, true).cause);
    ck_assert_ptr_nonnull(strstr(yama_refusal(1, false).cure, "ptrace_scope=0"));
    ck_assert_ptr_nonnull(strstr(yama_refusal(2, false).cause, "is 2"));
    ck_assert_ptr_nonnull(strstr(yama_refusal(3, true).cause, "is 3"));
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, a_name_may_look_like_fields);
    tcase_add_test(tests, the_loaders_list_is_found_from_outside);
    tcase_add_test(tests, yama_binds_root_only_at_its_highest_scope);
}
