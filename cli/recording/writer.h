/* Writes a recording. Both samplers hand over raw events, in any order, with times on CLOCK_MONOTONIC and
 * the pids that name the processes' dumps. The first error sticks, and recording_finish returns it. */
#pragma once

#include "cli/recording/format.h"
#include "hashmap.h"
#include "source_frame.h"

struct recording_writer;

struct recording_setup {
    const char *sampler; /* "perf" or "builtin" */
    unsigned frequency;  /* as the sampler gives it, in Hz */
    char *const *argv;   /* the command, ending in NULL */
};

/* Creates the folder, or takes one that is empty or holds a recording. Returns NULL after saying why. All its
 * descriptors are close-on-exec. */
struct recording_writer *recording_create(const char *path, const struct recording_setup *setup);

/* Call once the command has started: an earlier recording becomes `path`.old. */
void recording_keep(struct recording_writer *writer);

/* The folder's, absolute. */
const char *recording_path(const struct recording_writer *writer);

/* The absolute path to give the library as JITSPY_DIR. */
const char *recording_jit_folder(const struct recording_writer *writer);

/* The number for `function` in this recording, which is never FUNCTION_BY_ADDRESS. Equal functions get one
 * number, in whichever process. It copies and hashes the texts, so keep the number. */
uint32_t recording_function(struct recording_writer *writer, const struct source_function *function);

struct sample_header {
    uint64_t time;
    uint64_t weight; /* the time that the sample stands for */
    uint32_t pid, tid;
    enum sample_state state;
    bool is_cut; /* its outer frames are missing: views give it the root "[truncated]" */
};

/* `frames` has the innermost first. More than RECORDING_MAX_DEPTH are cut, and none is a dropped sample. */
void recording_sample(struct recording_writer *writer, struct sample_header header,
                      const struct source_frame *frames, size_t depth);

/* The bytes of all events that it holds. */
uint64_t recording_size(const struct recording_writer *writer);

/* From `time` on, `range` is executable and holds `path` from `offset`. `path` is as in /proc/PID/maps
 * ("[vdso]", "" or "//anon"). A mapping learnt of late is stamped no later than its first sample. The
 * mapping of a jit-<pid>.dump outside the recording gets that dump copied in. `file` numbers the contents, as
 * one path may hold several in turn; it is 0 for anonymous memory. */
void recording_mapping(struct recording_writer *writer, uint64_t time, uint32_t pid, struct range range,
                       uint64_t offset, const char *path, uint32_t file);

/* A new process, never a thread. It starts with its parent's mappings, generated code and name. */
void recording_fork(struct recording_writer *writer, uint64_t time, uint32_t pid, uint32_t parent);

/* The process forgets its mappings and its generated code from before `time`. */
void recording_exec(struct recording_writer *writer, uint64_t time, uint32_t pid);

/* A thread goes by its last name, and a process by that of the thread whose tid is its pid. A thread with
 * no name takes its process's. */
void recording_thread(struct recording_writer *writer, uint64_t time, uint32_t pid, uint32_t tid,
                      const char *name);

/* `count` more samples were lost. */
void recording_dropped(struct recording_writer *writer, uint64_t count);

/* Writes out what is buffered, so that the recording can be read even if we are killed. */
void recording_flush(struct recording_writer *writer);

/* Whether a write has failed, after which none is tried. */
bool recording_has_failed(const struct recording_writer *writer);

/* Starts a segment, for the samples that come from now on. See segments.h. */
void recording_roll(struct recording_writer *writer, uint64_t now);

/* Puts `events` in the place of all that are in no segment, and removes the segments that end by `cutoff`.
 * Returns false if it could not. */
bool recording_drop_before(struct recording_writer *writer, uint64_t cutoff, const struct bytes *events);

/* Forgets the functions whose numbers are no keys of `kept`. Their frames would go by their addresses. */
void recording_keep_functions(struct recording_writer *writer, const struct hashmap *kept);

/* Frees `writer`. Returns 0, or the first error, which is also in the manifest for recording_open to tell. */
int recording_finish(struct recording_writer *writer);

/* Removes the recording of a command that never started, puts the earlier one back, and frees `writer`. */
void recording_discard(struct recording_writer *writer);
