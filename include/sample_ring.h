/* The shared memory through which threads that sample themselves, in any number of processes, hand messages
 * to `jitspy record`. A slot holds one message, so a writer that is killed holds up no other. */
#pragma once

#include "basics.h"

/* The recorder's descriptor for it, as a path in /proc, then a colon and the name of that memfd. It serves a
 * host that cannot ask the recorder. Private to one release's command and library. */
#define SAMPLE_RING_VARIABLE "JITSPY_SAMPLER"

/* Registers go by their DWARF numbers. */
#if defined(__x86_64__)
enum { REGISTER_FP = 6, REGISTER_SP = 7, REGISTER_PC = 16, REGISTER_COUNT };
#elif defined(__aarch64__)
enum { REGISTER_FP = 29, REGISTER_SP = 31, REGISTER_PC = 32, REGISTER_COUNT };
#else
enum { REGISTER_FP, REGISTER_SP, REGISTER_PC, REGISTER_COUNT };
#define SAMPLER_UNSUPPORTED
#endif

enum {
    SAMPLE_RING_VERSION = 2,
    SAMPLE_RING_MAX_SLOTS = 2048,
    SAMPLE_RING_TAKEOVERS = 4096,
    SAMPLE_SLOT_SIZE = 256 * 1024,
    SAMPLE_WALK_SIZE = 48 * 1024,
    SAMPLE_NAME_SIZE = 16,
};

/* Any other state is the stamp at which a writer took the slot. */
enum { SLOT_FREE, SLOT_FULL };

enum sample_drop {
    DROP_FULL,    /* samples that found no free slot */
    DROP_BLOCKED, /* samples that came due while the signal was blocked */
    DROP_THREAD,  /* threads that got no timer */
    DROP_KINDS,
};

enum message_kind {
    MESSAGE_SAMPLE, /* `bytes` is `walked` bytes from a walker, padded to 8, the other stack, then the stack
                       from `stack_start` */
    MESSAGE_MAPS,   /* `bytes` is a `struct message_mapping` for each executable mapping */
};

struct message_mapping {
    struct range range;
    uint64_t offset, device, inode;
    uint32_t is_shared;
    uint32_t size; /* of this entry, a multiple of 8 */
    char path[];
};

/* One program in one process: it changes at fork and at exec. */
struct message_image {
    uint64_t born;
    uint32_t pid;          /* as the recorder knows it */
    uint32_t parent;       /* the pid it was forked from, or 0 after exec */
    uint64_t is_announced; /* the recorder has news of its start */
    char name[SAMPLE_NAME_SIZE];
};

/* A second stack that the frames of a sample lead to. */
struct other_stack {
    struct range range;
    uint64_t pointer; /* its stack pointer, if a runtime has stored one */
};

struct message {
    uint32_t kind, size;
    uint64_t stamp, weight;
    struct message_image image;
    uint32_t tid, walked;
    char thread_name[SAMPLE_NAME_SIZE];
    uint64_t stack_start, has_stack_top;
    struct other_stack other;
    uint64_t registers[REGISTER_COUNT];
    uint8_t bytes[];
};

#define MESSAGE_CAPACITY (SAMPLE_SLOT_SIZE - sizeof(struct message))

/* Beside the perf sampler: a thread samples itself between two stamps, so perf's samples of it are spare. A
 * process in another pid namespace cannot tell its threads' ids, and makes one entry for all of them. */
struct takeover {
    _Atomic uint32_t tid, is_for_process;
    _Atomic uint64_t from, until;
    _Atomic uint64_t last_sample;
};

/* It takes the place of one slot, and the others follow. */
struct sample_ring {
    uint32_t version, slot_count;
    uint64_t timer_period;  /* at least a tick of the kernel's clock */
    uint64_t perf_period;   /* 0 unless the recorder samples through perf */
    uint64_t can_read_self; /* the recorder has tried process_vm_readv under the filter that we inherit */
    _Atomic uint64_t wants_young; /* beside perf: threads are short-lived, so new ones sample themselves */
    _Atomic uint64_t from, until; /* the stamps between which to sample */
    _Atomic uint64_t threads;     /* how many got a timer */
    _Atomic uint64_t dropped[DROP_KINDS];
    _Atomic uint64_t states[SAMPLE_RING_MAX_SLOTS];
    struct takeover takeovers[SAMPLE_RING_TAKEOVERS];
};

_Static_assert(sizeof(struct sample_ring) <= SAMPLE_SLOT_SIZE, "the ring's head must fit in a slot");

static inline struct message *sample_ring_slot(struct sample_ring *ring, size_t index)
{
    return (struct message *)((uint8_t *)ring + (index + 1) * SAMPLE_SLOT_SIZE);
}

/* Threads that share an entry take it from each other with each sample. */
static inline struct takeover *sample_ring_takeover(struct sample_ring *ring, uint32_t tid)
{
    return &ring->takeovers[tid % SAMPLE_RING_TAKEOVERS];
}
