/* How the command talks to its user: messages, colour and progress. */
#pragma once

#include "basics.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* Prints "jitspy: ", the text and a newline on stderr. Control characters in it, but for newlines,
 * are shown as '?', so arguments may come from anywhere. */
void say(const char *format, ...) PRINTF_LIKE(1, 2);
void say_list(const char *format, va_list args) PRINTF_LIKE(1, 0);

/* Turns this thread's messages and progress off, or on again. */
void say_nothing(bool is_silent);

/* As say, then exits with 1. */
_Noreturn void fail(const char *format, ...) PRINTF_LIKE(1, 2);

/* The command has no use for half a result, so it ends when memory is short. */
static inline void must(int status)
{
    if (status < 0)
        fail("out of memory");
}

static inline void *must_have(void *block)
{
    if (!block)
        fail("out of memory");
    return block;
}

static inline void *zeroed(size_t count, size_t size)
{
    return must_have(calloc(MAX(count, 1), size));
}

/* A copy of `text` that is safe to show: see name_clean. The caller frees it. */
char *clean_text(const char *text);

/* As asprintf. The caller frees the result. */
char *format_text(const char *format, ...) PRINTF_LIKE(1, 2);

enum colour { COLOUR_RESET, COLOUR_BOLD, COLOUR_DIM, COLOUR_RED, COLOUR_GREEN, COLOUR_YELLOW, COLOUR_CYAN };

/* The escape sequence for stdout: "" unless that is a terminal and NO_COLOR is not set. */
const char *colour(enum colour which);

/* Shows "`work` 42%" on stderr if that is a terminal, once the work has taken half a second. It costs a
 * look at the clock. progress_end, and any message, takes the line away. */
void progress(const char *work, uint64_t done, uint64_t total);
void progress_end(void);

static inline uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

/* The time on CLOCK_MONOTONIC. */
uint64_t monotonic_now(void);

/* That of the calling thread. */
uint64_t thread_cpu_time(void);
