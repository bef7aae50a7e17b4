/* Trying a system call that a seccomp filter may answer by killing. */
#pragma once

#include <stdbool.h>

bool probe_under_seccomp(void);

/* Returns what `attempt` does, 0 or a negative errno value; under a filter it runs in a child, whose death
 * gives -EPERM. */
int probe(int (*attempt)(void));

/* The number in a file such as /proc/sys/kernel/perf_event_paranoid, or `otherwise`. */
long probe_number(const char *path, long otherwise);
