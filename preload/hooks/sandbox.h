/* The calls by which a host confines itself, shared between their own hooks and the one on syscall(). */
#pragma once

#include "basics.h"

/* Filled by sandbox_begin, which returns whether sandbox_end must follow the call. */
struct confinement {
    long number;
    const long *args;
    struct filter *filter;
    bool stopped_worker, stood_down, mirrored;
};

/* `number` is one of unshare, setns, seccomp, prctl, capset and ioctl; `args` has five. */
bool sandbox_begin(struct confinement *confinement, long number, const long *args);

/* `result` is what libc returned: -1 for a failure. */
void sandbox_end(const struct confinement *confinement, long result);
