/* What the host's seccomp filters allow. A filter installed through our hooks is copied and asked before
 * each call of ours. An inherited one cannot be read, so under it only usual calls are made.
 * All of it is safe in a hook. */
#pragma once

#include "basics.h"

/* Returns 0 if the call may be made, or the negative errno value that stands for its result. */
long filter_refuses(long number, const long args[6]);

/* Whether the host's own filters allow the call with arguments that we cannot foresee, in libc. */
bool filter_allows(long number);

/* Whether a filter that we cannot read is in force. */
bool filter_inherited(void);

struct filter;

/* Copies the `struct sock_fprog` at `address`, which the host is about to install. One that cannot be
 * copied allows nothing, and neither does strict mode, for which `address` is 0. */
struct filter *filter_copy(uint64_t address);

/* Whether that one filter allows the call. */
bool filter_would_allow(const struct filter *filter, long number);

/* Obeys the filter from now on, or no longer, after the kernel has rejected it. */
void filter_enforce(struct filter *filter);
void filter_withdraw(struct filter *filter);

/* How many filters the kernel has on this thread, or -1 if that cannot be told. */
int filter_count(void);
