/* A time namespace shifts CLOCK_MONOTONIC for its processes, and not the stamps that perf gives. */
#pragma once

#include "basics.h"

/* By how much the clock is ahead in the process whose folder in /proc is `proc`. Safe in a hook. */
int64_t time_namespace_offset(const char *proc);
