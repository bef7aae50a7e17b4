/* The layout of a recording, shared by its writer and its reader. docs/recording.md describes it. */
#pragma once

#include "vec.h"

#define RECORDING_DEFAULT "jitspy.data"
#define RECORDING_TITLE "jitspy recording "
enum { RECORDING_VERSION = 2 };

#define RECORDING_MANIFEST "manifest"
#define RECORDING_EVENTS "events"
#define RECORDING_SYMBOLS "symbols"
#define RECORDING_JIT "jit"
#define RECORDING_DRAFT "events.new" /* for a moment */
#define RECORDING_SEGMENTS "segments"
#define RECORDING_SOCKET ".recorder" /* in that, while the recorder runs */

/* Frames beyond this many are cut, from the outer end. */
enum { RECORDING_MAX_DEPTH = 1024 };

enum event_kind {
    EVENT_ADDRESSES = 1, /* a sample of version 1: weight, then addresses */
    EVENT_MAPPING,       /* start, end, offset; path; then 32 bits for the file's number, or nothing */
    EVENT_FORK,          /* the parent's pid */
    EVENT_EXEC,
    EVENT_THREAD,   /* name */
    EVENT_DROPPED,  /* count */
    EVENT_OBJECT,   /* path; then as in a mapping. Starts a file's symbols, good from `time` on. */
    EVENT_SYMBOL,   /* offset, address, size; name, which may be empty; then the code, or nothing */
    EVENT_FUNCTION, /* first line, role, certainty; name; then file and language. Numbered from 1. */
    EVENT_FRAME,    /* address, function, line, execution, flags; tier. Numbered from 0. */
    EVENT_SAMPLE,   /* weight, flags, depth; then 32 bits for each frame's number, innermost first */
    EVENT_SOURCE,   /* size, CRC-32, whether its text is there; a file's name; then its path and text */
    EVENT_SEGMENT,  /* how many functions and frames were numbered before */
    EVENT_CUTOFF,   /* samples from before `time` do not count */
    EVENT_KINDS,
};

enum { FRAME_FLAG_PLUMBING = 1, FRAME_FLAG_GUESSED_CALLER = 2 };
enum { SAMPLE_FLAG_WAITING = 1, SAMPLE_FLAG_CUT = 2 };

/* Followed by 64-bit words, then for some kinds by a text with a NUL, padded to a multiple of 8. */
struct recording_event {
    uint32_t kind;
    uint32_t size; /* of the whole event: a multiple of 8 */
    uint64_t time;
    uint32_t pid, tid;
};

struct event_body {
    const uint64_t *words;
    size_t count;
    const char *text; /* or NULL */
    const uint8_t *rest;
    size_t rest_size; /* when read, with its padding */
};

/* Appends an event, and works out its size. */
void event_put(struct bytes *out, struct recording_event event, struct event_body body);

/* The event at `*offset`, which moves behind it. Returns NULL at the end, and at one that is cut or
 * malformed. One of an unknown kind is returned with its size alone checked. */
const struct recording_event *event_next(const uint8_t *bytes, size_t size, size_t *offset);

/* The parts of an event that event_next gave. */
struct event_body event_body(const struct recording_event *event);

/* Takes a text with its NUL off the front of the rest of `body`. Returns "" if there is none. */
const char *event_take_text(struct event_body *body);

static inline bool event_is_sample(const struct recording_event *event)
{
    return event->kind == EVENT_SAMPLE || event->kind == EVENT_ADDRESSES;
}

/* Identifies this boot of this machine, or is "" where that cannot be told. */
const char *boot_id(void);
