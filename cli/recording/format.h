/* The layout of a recording, shared by its writer and its reader. docs/recording.md describes it. */
#pragma once

#include "basics.h"

#define RECORDING_DEFAULT "jitspy.data"
#define RECORDING_TITLE "jitspy recording "
enum { RECORDING_VERSION = 1 };

#define RECORDING_MANIFEST "manifest"
#define RECORDING_EVENTS "events"
#define RECORDING_SYMBOLS "symbols"
#define RECORDING_JIT "jit"

/* Frames beyond this many are cut, from the outer end. */
enum { RECORDING_MAX_DEPTH = 1024 };

enum event_kind { EVENT_SAMPLE = 1, EVENT_MAPPING, EVENT_FORK, EVENT_EXEC, EVENT_THREAD, EVENT_DROPPED };

/* Followed by 64-bit words, then for some kinds a text padded with NULs:
 *   SAMPLE   weight, addresses      FORK  parent's pid    THREAD   text
 *   MAPPING  start, end, offset, text     EXEC  nothing   DROPPED  count */
struct event {
    uint32_t kind;
    uint32_t size; /* of the whole event: a multiple of 8 */
    uint64_t time;
    uint32_t pid, tid;
};
