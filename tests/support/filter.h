/* Seccomp filters for test programs, through libseccomp. Each function ends the program on failure. */
#pragma once

#include <seccomp.h>

/* Allows all but the calls in `deny`, which fail with EPERM, and those in `kill`, which kill the
 * process. Both are lists of names with commas between them. */
scmp_filter_ctx filter_new(const char *deny, const char *kill);

/* Installs the filter with seccomp(2), and frees it. */
void filter_load(scmp_filter_ctx filter);
