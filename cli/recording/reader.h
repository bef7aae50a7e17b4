/* Opens a recording: its manifest, its files, and its events in order of time. */
#pragma once

#include "cli/files.h"
#include "cli/recording/format.h"
#include "source_frame.h"

struct timed_event {
    uint64_t time;
    const struct recording_event *event;
};

/* A jitdump or a perf map. */
struct jit_file {
    char *path;
    struct contents contents;
};

struct recording {
    char *path;
    struct contents manifest, events, symbols;
    struct segment_files VEC(struct contents) segments;
    FILE *lock; /* while we have it, a rolling recording drops nothing */
    struct jit_files VEC(struct jit_file) jit_files;
    int error;     /* the errno that ended the writing of its events, or 0 */
    bool finished; /* it has its symbols */

    char *command, *sampler; /* clean */
    unsigned machine, frequency;
    uint64_t cutoff;   /* samples from before it do not count */
    uint64_t start;    /* on the events' clock; no earlier than the cutoff */
    uint64_t date;     /* the same moment, in nanoseconds since 1970 */
    uint64_t run_date; /* when the recorder started, which is earlier for a window */
    /* For the recorder: a new descriptor for the file of this number, or -1. */
    int (*open_file)(uint32_t number);
    bool made_here; /* on this machine, since it last started */

    struct timed_events VEC(struct timed_event) timeline; /* at one time, samples come last */
    uint64_t dropped;
    /* Texts are never NULL, and lead into `events`. A frame's function is here at its number less 1. */
    struct source_functions VEC(struct source_function) functions;
    struct recorded_frames VEC(struct source_frame) frames;
    uint64_t functions_dropped; /* the file's numbers are greater than ours by these two */
    uint32_t frames_dropped;
};

struct recorded_stack {
    uint64_t weight;
    enum sample_state state;
    bool is_cut;
    size_t depth;                                           /* at least 1 */
    const struct source_frame *frames[RECORDING_MAX_DEPTH]; /* one with a function is among the recording's */
    struct source_frame by_address[RECORDING_MAX_DEPTH];    /* where those of version 1 lie */
};

/* Reads a sample of the timeline, of either version. */
void recording_read_stack(const struct recording *recording, const struct recording_event *sample,
                          struct recorded_stack *stack);

/* Whether `path` is a folder with our manifest, of any version. */
bool is_recording(const char *path);

/* Returns 0, or a negative errno after saying why. Of a damaged recording it takes what can be read, and
 * says so. Either way, call recording_close. */
int recording_open(struct recording *recording, const char *path);

/* The same with `since` as the least cutoff, and without the segments that end before it. For NEVER, it has
 * only the history and the dumps. */
int recording_open_since(struct recording *recording, const char *path, uint64_t since);

/* Lets a rolling recording drop old code again, so none should be named after this. */
void recording_unlock(struct recording *recording);

/* For the recorder: keeps other readers out until it is closed. Returns false if one is there. */
bool recording_exclude_readers(const struct recording *recording);

/* The part of recording_open that touches no file: fills in the rest from the files' contents. */
int recording_parse(struct recording *recording);

/* Adds a file that has been put into the folder since it was opened. */
void recording_add_jit_file(struct recording *recording, const char *path);

void recording_close(struct recording *recording);

/* Whether `path` ends in a name such as jit-<pid>.dump. */
bool path_to_pid(const char *path, const char *prefix, const char *suffix, uint32_t *pid);
