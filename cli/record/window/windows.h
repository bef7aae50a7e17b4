/* Windows of a running recording, for --keep-last, --serve and `jitspy top`. With any of them the recording
 * rolls, and other threads can make profiles of its recent past. */
#pragma once

#include "cli/profile/profile.h"
#include "cli/recording/writer.h"

struct windows;

/* What shows the windows, on threads of its own. */
struct window_viewer {
    void (*start)(struct window_viewer *viewer, struct windows *windows);
    /* Returns once it uses them no more, and frees what it has. It may come without a start. */
    void (*stop)(struct window_viewer *viewer);
    bool has_quit; /* the user has ended the command through it, which is no failure */
};

#define DEFAULT_LISTEN "127.0.0.1:6060"

struct window_options {
    uint64_t keep_last; /* or NEVER */
    bool serve;
    const char *listen;
    struct window_viewer *viewer; /* if there is one, nothing is kept at the end */
};

/* clang-format off */
#define WINDOW_OPTIONS(options) \
    {0, "keep-last", OPTION_DURATION, &(options).keep_last, "TIME", "keep only this much; SIGUSR2 saves a copy"}, \
    {0, "serve", OPTION_SWITCH, &(options).serve, NULL, "answer /debug/pprof/profile?seconds=N over HTTP"}, \
    {0, "listen", OPTION_TEXT, &(options).listen, "[HOST:]PORT", "where to serve (default: " DEFAULT_LISTEN ")"}
/* clang-format on */

/* Before the command is started. `limit` is that of the events' size. Sets `windows` to NULL, which the next
 * three accept, if the options ask for none. Returns false after saying why. */
bool windows_open(struct windows **windows, const struct window_options *options, uint64_t limit,
                  bool with_source);

/* Once signals are blocked, and before the first sample. `name` is the recording's, as the user wrote it. */
void windows_start(struct windows *windows, struct recording_writer *writer, const char *name);

/* After each collector_work up to `now`. With `saves`, the last window is to be copied. */
void windows_tend(struct windows *windows, uint64_t now, bool saves);

/* After recording_finish, if it was started: cuts the recording down to the window before `end`. Frees it. */
void windows_close(struct windows *windows, uint64_t end);

/* The rest is for viewers, on any thread. */

/* The stamp before which all samples are in the recording. It is NEVER once that has ended. */
uint64_t windows_settled(const struct windows *windows);

/* Keeps the samples from `stamp` on, until it is called with the same stamp and `holds` false. */
void windows_hold(struct windows *windows, uint64_t stamp, bool holds);

/* The profile of the samples with stamps in `window`, or NULL. There is one at a time: call
 * windows_close_profile soon. */
const struct profile *windows_open_profile(struct windows *windows, struct range window,
                                           struct profile_request request);
void windows_close_profile(struct windows *windows);
