/* Takes both samplers' notes in any order, holds them until the code that they concern has reached its dump,
 * and then unwinds the samples into the recording. */
#pragma once

#include "cli/recording/writer.h"
#include "sample_ring.h"

enum note_kind {
    NOTE_SAMPLE, /* `bytes` is the stack from `stack_start` up */
    NOTE_MAPS,   /* `bytes` is some `struct message_mapping`, made between `stamp` and `seen` */
    NOTE_NAME,   /* `bytes` is the thread's name, with its NUL */
    NOTE_FORK,
    NOTE_EXEC,
    NOTE_EXIT, /* of one thread */
    NOTE_THREAD,
};

struct note {
    uint64_t stamp, order;
    enum note_kind kind;
    uint32_t pid, tid, parent;
    uint64_t seen, stack_start;
    uint64_t registers[REGISTER_COUNT];
    size_t size;
    uint8_t bytes[];
};

struct totals {
    uint64_t samples;
    uint64_t bytes; /* that they take in the recording */
};

struct collector;

/* Each sample stands for `period` of CPU time. Once they take `limit` bytes, later ones are left out. */
struct collector *collector_open(struct recording_writer *writer, uint64_t period, uint64_t limit);

/* Copies `note` and its `size` bytes. Sets `order` itself. */
void collector_post(struct collector *collector, const struct note *note, const void *bytes);

/* Records the notes that are old enough at `now`, which is NEVER for all of them. */
struct totals collector_work(struct collector *collector, uint64_t now);
void collector_close(struct collector *collector);
