/* What a sampler tells the collector. */
#pragma once

#include "os/maps.h"
#include "sample_ring.h"
#include "source_frame.h"

enum note_kind {
    NOTE_SAMPLE,   /* `bytes` is what a walker wrote, padded to 8, the other stack, and the stack */
    NOTE_MAPPING,  /* `bytes` is the path, with its NUL */
    NOTE_SNAPSHOT, /* `bytes` is a `struct message_mapping` for each executable mapping */
    NOTE_NAME,     /* `bytes` is the thread's name, with its NUL */
    NOTE_FORK,
    NOTE_EXEC,
    NOTE_THREAD,
    NOTE_EXIT, /* of one thread */
    /* The first two have only `sample.weight`. */
    NOTE_STILL_WAITING, /* where its last waiting sample was */
    NOTE_QUEUED,        /* for a CPU */
    NOTE_OUT_OF_SIGHT,  /* no more waiting time will come for this thread */
};

struct note {
    uint64_t stamp, order;
    enum note_kind kind;
    uint32_t pid, tid;
    union {
        struct {
            uint64_t weight, stack_start;
            uint32_t walked;
            struct other_stack other;
            bool has_stack_top;
            bool is_from_stop; /* the process's other running samples are then spare */
            enum sample_state state;
            int32_t call; /* the system call that it waits in */
            uint64_t registers[REGISTER_COUNT];
        } sample;
        struct {
            struct mapping mapping; /* but for its path */
            uint64_t seen;          /* when it was certainly there, if that is later than `stamp` */
            bool is_held;
            struct held_file *file;
        } map;
        struct {
            uint32_t parent;
            struct program_image *child;
        } fork;
    };
    size_t size;
    uint8_t bytes[];
};

struct notes VEC(struct note *);
