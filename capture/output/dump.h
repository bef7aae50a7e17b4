/* Our jit-<pid>.dump: its place, perf's marker, and a batch of whole records on their way to it. */
#pragma once

#include "capture/output/cycles.h"
#include "capture/output/owner.h"
#include "jitdump.h"
#include "rangemap.h"

/* One with only its owner set is not open. */
struct dump {
    struct file_owner *owner;
    struct file *file;  /* NULL before the start and after a failure */
    struct bytes batch; /* records are appended here, and then committed */
    size_t committed;   /* of the batch */
    uint64_t size;      /* of the file, without a CODE_CLOSE */
    uint64_t first;     /* where the records of this program start: another may have come before an exec */
    uint64_t floor, serial, blank_index;
    uint32_t pid;
    bool closed, capped;
    bool taken; /* the host wrote over the file: dump_start makes another */
    struct rangemap coverage;
    struct bytes folder, path, yielded;
    void *marker;
    struct cycles cycles;
};

/* No record is stamped before `floor`. Leaves `file` NULL, after a warning, if it cannot be done. */
void dump_start(struct dump *dump, uint64_t floor);

/* The stamp as it goes into a record. */
uint64_t dump_stamp(struct dump *dump, uint64_t stamp);

/* Each appends a record to the batch; the first sets `index`. They return 0 or a negative errno value. */
int dump_load(struct dump *dump, uint64_t stamp, struct code code, const char *name, enum jitdump_role role,
              uint64_t *index);
int dump_move(struct dump *dump, uint64_t stamp, uint64_t index, uint64_t from, struct range to);

/* Keeps what was appended since the last commit, which is about `range` from `stamp` on. It is dropped,
 * and the result is false, on an `error` or at the cap. Then `range` loses any older name, too. */
bool dump_commit(struct dump *dump, int error, uint64_t stamp, struct range range);

/* Writes the batch. */
void dump_flush(struct dump *dump);

/* Flushes, ends the file with CODE_CLOSE or without, and seals it. */
void dump_finish(struct dump *dump, bool close);

/* Moves our file out of the way if it is at `path`, or keeps clear of `path` if there is none yet. */
void dump_yield(struct dump *dump, const char *path);

bool dump_is_at(const struct dump *dump, const char *path);

/* Lets go of the file, unwritten. */
void dump_abandon(struct dump *dump);
void dump_free(struct dump *dump);
