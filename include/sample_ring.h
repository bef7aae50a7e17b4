/* The shared memory through which the built-in sampler, in any number of processes, hands messages to
 * `jitspy record`. A slot holds one message, so a writer that is killed holds up no other. */
#pragma once

#include "basics.h"

/* "<System V segment>:<cookie>", both decimal. Private to one release's command and library. */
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
    SAMPLE_RING_VERSION = 1,
    SAMPLE_RING_MAX_SLOTS = 4096,
    SAMPLE_SLOT_SIZE = 128 * 1024,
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
    MESSAGE_SAMPLE, /* `bytes` is the stack from `stack_start` up */
    MESSAGE_MAPS,   /* `bytes` is a `struct message_mapping` for each executable mapping */
};

struct message_mapping {
    struct range range;
    uint64_t offset, inode;
    uint64_t size; /* of this entry, a multiple of 8 */
    char path[];
};

/* One program in one process: it changes at fork and at exec. */
struct message_image {
    uint64_t born;
    uint32_t pid;
    uint32_t parent; /* the pid it was forked from, or 0 after exec */
    char name[SAMPLE_NAME_SIZE];
};

struct message {
    uint32_t kind, size;
    uint64_t stamp;
    struct message_image image;
    uint64_t tid;
    char thread_name[SAMPLE_NAME_SIZE];
    uint64_t stack_start;
    uint64_t registers[REGISTER_COUNT];
    uint8_t bytes[];
};

#define MESSAGE_CAPACITY (SAMPLE_SLOT_SIZE - sizeof(struct message))

/* It takes the place of one slot, and the others follow. */
struct sample_ring {
    uint64_t cookie; /* in another IPC namespace the segment's number means something else */
    uint32_t version, slot_count;
    uint64_t period;
    uint64_t can_read_self; /* the recorder has tried process_vm_readv under the filter that we inherit */
    _Atomic uint64_t from, until; /* the stamps between which to sample */
    _Atomic uint64_t threads;     /* how many got a timer */
    _Atomic uint64_t dropped[DROP_KINDS];
    _Atomic uint64_t states[SAMPLE_RING_MAX_SLOTS];
};

static inline struct message *sample_ring_slot(struct sample_ring *ring, size_t index)
{
    return (struct message *)((uint8_t *)ring + (index + 1) * SAMPLE_SLOT_SIZE);
}
