/* One program in one process, from fork or exec to exec or exit, and the notes that wait to be recorded for
 * it. An image that ends with no sample is never opened, so the short processes of a build cost next to
 * nothing. */
#pragma once

#include "cli/record/held_files.h"
#include "cli/record/note.h"
#include "cli/record/snapshot.h"
#include "cli/record/waits.h"

/* What all images of a recording share. */
struct image_context {
    struct recording_writer *writer;
    struct hosts *hosts;
    uint64_t limit;  /* of the recording's size, from which on samples are left out */
    uint64_t weight; /* of the running samples in it */
    size_t queued_bytes;
};

struct held_mapping {
    struct held_file *file;
    struct range range;
    uint64_t offset;
};

struct program_image {
    struct image_context *context;
    uint32_t pid;
    uint64_t since;
    struct program_image *parent; /* until that has reached the fork */
    struct recorded_process *recorded;
    struct notes queue; /* in order of time */
    size_t unheld;      /* how many mappings in it have not been given their files */
    struct held_mappings VEC(struct held_mapping) files;
    size_t preserved; /* how many of them */
    struct snapshot snapshot;
    struct thread_waits waits;
    uint64_t last_note;
    unsigned extra_threads;
    bool is_sampled, is_stopped_for_samples, has_ended;
};

/* `parent` is NULL after an exec. */
struct program_image *image_open(struct image_context *context, uint32_t pid, uint64_t since,
                                 struct program_image *parent);

/* Whether it has ended, and nothing waits in it or for it. Only then, or at the very end, may it be closed.
 */
bool image_is_done(const struct program_image *image);
void image_close(struct program_image *image);

/* Takes over a sample, a mapping or a note of waiting time. */
void image_queue(struct program_image *image, struct note *note);
void image_queue_mapping(struct program_image *image, uint64_t stamp, uint64_t seen,
                         const struct mapping *mapping);

/* Gets hold of the files that it has mapped, while the process is there to show the way. */
void image_hold_files(struct program_image *image);
void image_preserve_files(struct program_image *image);

/* Records its notes up to the stamp `until`. */
void image_run(struct program_image *image, uint64_t until);

bool process_is_gone(uint32_t pid);

/* Whether its samples should be recorded as they come, since a runtime's memory soon changes. */
bool image_is_urgent(struct program_image *image);
