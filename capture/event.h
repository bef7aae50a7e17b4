/* What the host's threads tell the engine, through the ring. */
#pragma once

#include "basics.h"

enum event_kind {
    EVENT_NOTHING,   /* waiting for it is a barrier */
    EVENT_START,     /* code is about to appear: map perf's marker first */
    EVENT_MAPPED,    /* `range` is new, and executable */
    EVENT_PROTECTED, /* `range` has `prot` now if that includes PROT_EXEC, and otherwise is about to */
    EVENT_GONE,      /* `range` is about to lose its contents */
    EVENT_COPY,      /* the payload is `range`, or as much as could be read, at `stamp` */
    EVENT_RESCUE,    /* read `range` now: it is about to change, and could not be copied */
    EVENT_UNTRACK,   /* take userfaultfd off `range` */
    EVENT_IGNORE,    /* `range` holds no generated code */
    EVENT_GIVE_WAY,  /* the host wants userfaultfd for itself */
    EVENT_SYMBOL,    /* the payload is a packed symbol */
    EVENT_NOTE,      /* the payload is a runtime's name, with its NUL, and its note */
    EVENT_YIELD,     /* the payload is the path for output_yield; `flags` is its folder, and `prot` the uid */
    EVENT_RESCAN,    /* read the mappings now: code may have come past the hooks */
    EVENT_MIRROR,    /* for the worker: the payload is a struct mirrored_call */
    EVENT_LOADING,   /* for the recorder: the payload is the path that dlopen has got */
    EVENT_UNLOADING, /* for the recorder: dlclose comes next */
    EVENT_LAST,      /* take a last scan and write everything: an exec or a sandbox comes next */
    EVENT_EXIT,      /* the same at a normal exit */
};

/* In place of mmap's flags: mremap brought the range, whose protection the hook does not know. */
enum { EVENT_REMAPPED = -1 };

struct event {
    enum event_kind kind;
    int prot;
    int flags;          /* of mmap */
    uint8_t saved;      /* the code in `range` has just been copied or rescued */
    uint8_t is_rebound; /* the caller was loaded with RTLD_DEEPBIND */
    struct range range;
    uint64_t stamp, cpu; /* the time, and the CPU time of the process */
    uint64_t caller;     /* the hook's return address */
    size_t size;         /* of the payload, which follows the event in the ring */
    const void *payload; /* set by ring_first */
};

/* Where the writer puts the payload. */
static inline void *event_payload(const struct event *event)
{
    return (void *)(event + 1);
}
