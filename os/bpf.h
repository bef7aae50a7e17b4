/* An interpreter for seccomp's classic BPF. */
#pragma once

#include "basics.h"

#include <linux/filter.h>
#include <linux/seccomp.h>

/* What the filter answers for `call`. A program that the kernel would reject answers "kill". */
uint32_t bpf_run(const struct sock_filter *program, size_t length, const struct seccomp_data *call);
