/* The file that a command writes. It replaces only what jitspy wrote and can write again. */
#pragma once

#include "basics.h"

#include <stdio.h>

/* Whether output_create would empty a regular file that has something in it. */
bool output_would_replace(const char *path);

/* Exits with a message if that is a file that this process has read, or anything but a flame graph or an
 * export of ours, or a file of perf's. */
void output_check(const char *path);

/* Opens a command's output, after output_check. It is stdout for NULL and "-". Both exit with a message on
 * failure. */
FILE *output_create(const char *path);
void output_finish(FILE *out, const char *path);
