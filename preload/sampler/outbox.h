/* The writer's side of the sample ring. All but outbox_attach is safe in a signal handler. */
#pragma once

#include "sample_ring.h"

/* NULL in a process that is not being recorded. */
extern struct sample_ring *outbox;

struct outbox_ticket {
    size_t index;
    uint64_t stamp;
};

/* `address` is the value of SAMPLE_RING_VARIABLE. Returns whether there is something to record. */
bool outbox_attach(const char *address);

/* Starts a new image: after exec, or with `forked` in a fork child. */
void outbox_begin_image(bool forked);

/* The process that the image belongs to. A child of vfork or a raw clone has another pid. */
long outbox_own_pid(void);

/* Whether no seccomp filter was inherited but the recorder's own, under which it has tried the unusual calls.
 */
bool outbox_has_tried_filters(void);
bool outbox_may_read_self(void);

/* Whether the recorder knows our threads by the ids that we do. */
bool outbox_shares_pids(void);

/* Beside perf: thread `tid` has sampled itself since `from`, last at `now`; and it no longer does. */
void outbox_take_over(uint32_t tid, bool for_process, uint64_t from, uint64_t now);
void outbox_hand_back(uint32_t tid);

/* A slot with its kind, stamp and image set, or NULL if none is free. */
struct message *outbox_reserve(struct outbox_ticket *ticket, enum message_kind kind, uint64_t now);
void outbox_publish(struct outbox_ticket ticket);

void outbox_count_drops(enum sample_drop kind, uint64_t count);
