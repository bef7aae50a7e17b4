/* The list of the host's filters. It only grows, so readers need no lock. One thread's filter binds us
 * on all threads: the worker must be no way around the host's sandbox. */
#include "os/filter.h"

#include "os/bpf.h"
#include "os/machine.h"
#include "os/safe_read.h"
#include "os/settings.h"
#include "os/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

struct filter {
    struct filter *next;
    atomic_bool withdrawn;
    size_t length;
    struct sock_filter program[];
};

static struct filter *_Atomic filters;

/* Stands for every filter that could not be copied. It is counted, as it cannot be linked twice. */
static struct filter opaque;
static atomic_int opaque_count;

bool filter_inherited(void)
{
    enum { UNASKED, NO, YES };
    static atomic_int answer;
    if (atomic_load_explicit(&answer, memory_order_relaxed) == UNASKED) {
        long mode = sys_raw(SYS_prctl, PR_GET_SECCOMP, 0, 0, 0, 0, 0);
        answer = mode == 0 || mode == -EINVAL ? NO : YES;
    }
    return atomic_load_explicit(&answer, memory_order_relaxed) == YES;
}

/* The calls of ours that ordinary programs never make, and that an allowlist may answer by killing. */
static bool is_unusual(long number)
{
    if (number == SYS_userfaultfd)
        return settings.watch != WATCH_UFFD;
    return number == SYS_process_vm_readv || number == SYS_mincore || number == SYS_close_range ||
           number == SYS_pidfd_open || number == SYS_pidfd_getfd;
}

static bool allows(const struct filter *filter, long number, const long args[6])
{
    struct seccomp_data call = {.nr = (int)number, .arch = HOST_AUDIT_ARCH};
    for (size_t i = 0; i < COUNT_OF(call.args); i++)
        call.args[i] = (unsigned long)args[i];
    uint32_t action = bpf_run(filter->program, filter->length, &call) & SECCOMP_RET_ACTION_FULL;
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
}

static bool all_allow(long number, const long args[6])
{
    /* Acquire: pairs with the compare-exchange in filter_enforce. */
    for (struct filter *filter = atomic_load(&filters); filter; filter = filter->next)
        if (!filter->withdrawn && !allows(filter, number, args))
            return false;
    return !opaque_count;
}

long filter_refuses(long number, const long args[6])
{
    return all_allow(number, args) && !(is_unusual(number) && filter_inherited()) ? 0 : -EPERM;
}

static const long no_args[6];

bool filter_allows(long number)
{
    return all_allow(number, no_args);
}

bool filter_would_allow(const struct filter *filter, long number)
{
    return allows(filter, number, no_args);
}

struct filter *filter_copy(uint64_t address)
{
    filter_inherited(); /* the last moment at which the answer means "inherited" */
    if (!address)
        return &opaque;
    struct sock_fprog given;
    bool checked = safe_read_all(address, &given, sizeof given);
    /* With no way to safe_read, trust the pointer, as the host does: only the null one is common, as a probe.
     */
    if (!checked && !safe_read_is_blind())
        return &opaque;
    if (!checked)
        given = *(const struct sock_fprog *)(uintptr_t)address;
    if (!given.filter || given.len > BPF_MAXINSNS)
        return &opaque;

    size_t size = given.len * sizeof *given.filter;
    struct filter *filter = sys_map(sizeof *filter + size);
    if (!filter)
        return &opaque;
    if (!checked)
        __builtin_memcpy(filter->program, given.filter, size);
    if (!checked || safe_read_all((uintptr_t)given.filter, filter->program, size))
        filter->length = given.len;
    return filter;
}

void filter_enforce(struct filter *filter)
{
    if (filter == &opaque) {
        opaque_count++;
        return;
    }
    filter->next = atomic_load(&filters);
    while (!atomic_compare_exchange_weak(&filters, &filter->next, filter))
        ;
}

void filter_withdraw(struct filter *filter)
{
    if (filter == &opaque)
        opaque_count--;
    else
        filter->withdrawn = true;
}

int filter_count(void)
{
    static const char field[] = "\nSeccomp_filters:";
    long mode = sys(SYS_prctl, PR_GET_SECCOMP);
    if (mode == 0 || mode == -EINVAL)
        return 0;
    char status[4096];
    long fd = sys(SYS_openat, AT_FDCWD, "/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    status[MAX(sys(SYS_read, fd, status, sizeof status - 1), 0)] = '\0';
    sys(SYS_close, fd);
    const char *count = strstr(status, field);
    return count ? (int)strtol(count + strlen(field), NULL, 10) : -1;
}
