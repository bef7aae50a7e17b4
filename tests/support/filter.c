/* Seccomp filters for test programs. */
#include "tests/support/filter.h"

#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static void add_rules(scmp_filter_ctx filter, const char *names, uint32_t action)
{
    char *copy = strdup(names), *rest = NULL;
    for (char *name = strtok_r(copy, ",", &rest); name; name = strtok_r(NULL, ",", &rest)) {
        int number = seccomp_syscall_resolve_name(name);
        if (number == __NR_SCMP_ERROR || seccomp_rule_add(filter, action, number, 0))
            errx(2, "cannot filter the system call %s", name);
    }
    free(copy);
}

scmp_filter_ctx filter_new(const char *deny, const char *kill)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    if (!filter)
        errx(2, "seccomp_init failed");
    add_rules(filter, deny, SCMP_ACT_ERRNO(EPERM));
    add_rules(filter, kill, SCMP_ACT_KILL_PROCESS);
    return filter;
}

void filter_load(scmp_filter_ctx filter)
{
    int error = seccomp_load(filter);
    if (error)
        errx(2, "seccomp_load: %s", strerror(-error));
    seccomp_release(filter);
}
