/* Lines on the host's stderr, each "jitspy: " and one write. Safe in a hook and a signal handler.
 * Formats know %s, %d, %u, %x, their l and z forms, and %E: a negative errno value, in words. */
#pragma once

#include "os/settings.h"

/* Control characters in the arguments become '?'. */
void log_line(enum log_level level, const char *format, ...);

#define log_warn(...) log_line(LOG_WARN, __VA_ARGS__)
#define log_stats(...) log_line(LOG_STATS, __VA_ARGS__)
#define log_debug(...) log_line(LOG_DEBUG, __VA_ARGS__)

/* Notes which file stderr is. If the host later puts another file there, we write nothing. */
void log_open(void);

/* Keeps a warning for later, while we may still check that stderr is the same file. One is kept at most;
 * so is one for which the worker could not borrow stderr. */
void log_warn_later(const char *format, ...);

/* On a host's thread: writes the kept warning, or drops it. */
void log_catch_up(void);
void log_retract(void);
