/* Carries a frame along every path through a function, and notes what speaks for and against it.
 * Which frame to start from is the caller's guess. */
#pragma once

#include "frame.h"
#include "scanner/listing.h"

enum { NO_FRAME = 0 };

struct frame_evidence {
    unsigned balanced;     /* returns that find the stack as the entry left it */
    unsigned unbalanced;   /* returns that find it at another known depth */
    unsigned agreements;   /* ways into steps of an earlier spread, at the depth that those have */
    unsigned conflicts;    /* the same, at another depth */
    int32_t return_depth;  /* of all unbalanced returns, or UNKNOWN if they differ */
    int32_t restore_depth; /* where the frame pointer was last loaded from, or UNKNOWN */
    uint32_t chained;      /* a frame in the chain of frame pointers, or NO_FRAME */
    uint32_t inner;        /* the frame at the last unchained call or indirect jump, or NO_FRAME */
    bool calls_unchained;
    bool saves_frame_pointer;
    bool leaves_chain; /* takes the stack pointer from a frame pointer that the function did not set */
};

/* Starts zeroed but for `listing`. */
struct trace {
    struct listing *listing;
    struct VEC(struct frame) frames;
    struct VEC(uint32_t) frame_of; /* by step: an index into `frames`, or NO_FRAME */
    struct arrivals VEC(struct arrival) pending, after_calls;
    struct step_numbers entered; /* by the last spread */
    size_t budget;
};

struct arrival {
    uint32_t step, frame;
};

/* These return 0 or -ENOMEM. */
int trace_reset(struct trace *trace);

/* Spreads `frame` from `step` over the steps that have none yet. Returns -E2BIG once the spreads since
 * the last reset have done many times the work of one pass. */
int trace_spread(struct trace *trace, uint16_t step, struct frame frame, struct frame_evidence *out);

/* Takes back the last spread. */
void trace_undo(struct trace *trace);

void trace_free(struct trace *trace);

static inline const struct convention *trace_convention(const struct trace *trace)
{
    return &trace->listing->cache->isa->convention;
}
