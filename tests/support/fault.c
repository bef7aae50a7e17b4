/* Linked into a variant of the library, this fails its system calls and allocations as the file
 * $FAULT_PLAN says. The file is mapped shared, so the count runs on through fork and exec. */
#include "os/sys.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

enum sequel { ONCE, SAME_CALL_FROM_THEN_ON, ALL_FROM_THEN_ON };

/* tests/preload/test_faults.py has the same layout. */
struct plan {
    int64_t first, sequel, error;
    _Atomic int64_t count, failed_call;
};

static struct plan *open_plan(void)
{
    long fd = sys_raw(SYS_openat, AT_FDCWD, (long)getenv("FAULT_PLAN"), O_RDWR | O_CLOEXEC, 0, 0, 0);
    long plan = sys_raw(SYS_mmap, 0, sizeof(struct plan), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (plan < 0)
        __builtin_trap();
    sys_raw(SYS_close, fd, 0, 0, 0, 0, 0);
    return (struct plan *)plan;
}

long sys_fault(long number)
{
    static struct plan *plan; /* set by the library's constructor, before there are threads */
    if (!plan)
        plan = open_plan();
    int64_t position = ++plan->count;
    if (position == plan->first)
        plan->failed_call = number;
    bool goes_on = plan->sequel == ALL_FROM_THEN_ON ||
                   (plan->sequel == SAME_CALL_FROM_THEN_ON && plan->failed_call == number);
    return position == plan->first || (position > plan->first && goes_on) ? -plan->error : 0;
}
