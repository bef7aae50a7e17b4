/* What the recorder knows of one program in one process: its files, its generated code and its runtimes. */
#pragma once

#include "cli/record/held_files.h"
#include "cli/record/unwind/cfi.h"
#include "cli/recording/writer.h"
#include "vec.h"

/* `since` is the time of its exec, or 0. `hosts` may be NULL. */
struct recorded_process *process_open(struct recording_writer *writer, struct hosts *hosts, uint32_t pid,
                                      uint64_t since);
/* The child starts with what the parent had at `stamp`. */
struct recorded_process *process_fork(struct recorded_process *parent, uint32_t pid, uint64_t stamp);
/* Accepts NULL. */
void process_close(struct recorded_process *process);

/* `range` is executable from now on; `file` is NULL for anonymous memory. Returns whether that is news. */
bool process_map(struct recorded_process *process, struct range range, uint64_t offset,
                 const struct held_file *file);

/* Whether a runtime with `is_urgent` is there. */
bool process_is_urgent(struct recorded_process *process);

/* Unwinds the sample into the recording. Samples of one process come in order of time. */
void process_record_sample(struct recorded_process *process, const struct thread_sample *sample);

/* For a rolling recording, before and after it drops what is older than `cutoff`. The first has all processes
 * read their dumps and take the notes until then. The second reloads the dumps of `pids`, and has the writer
 * forget the functions that no runtime holds. */
void processes_catch_up(uint64_t cutoff);
void processes_forget(struct recording_writer *writer, const struct hashmap *pids);

struct attached_runtime {
    const struct runtime_frames *part;
    void *state;
};

struct attached_runtimes VEC(struct attached_runtime);

/* Catches up with the code and the notes as they were at `stamp`, and returns the runtimes that are there. */
const struct attached_runtimes *process_advance(struct recorded_process *process, uint64_t stamp);

enum code_evidence {
    CODE_NONE,
    CODE_POSSIBLE, /* the memory is executable */
    CODE_KNOWN,
};

/* Sets `code`, `file`, `file_offset` and `is_native` from `address`. */
enum code_evidence process_locate(struct recorded_process *process, struct machine_frame *frame);

/* What the calls in its code have been found to lead to. */
struct hashmap *process_callees(struct recorded_process *process);

/* The rule for a frame that was located, or NULL. */
const struct cfi_rule *frame_rule(const struct machine_frame *frame);
