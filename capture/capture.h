/* The capture engine of one process: events and scans in, files out. It has no state but its own, and knows
 * the process through a target, so it runs in the host or in the recorder alike. One thread at a time may use
 * it. */
#pragma once

#include "capture/ring.h"
#include "capture/sources/gdb_list.h"
#include "capture/sources/image.h"
#include "capture/sources/lookup.h"
#include "os/settings.h"

/* Most fork children are about to call exec. One that has run for less than the first of these has no sample
 * to speak of, and is left alone for up to the second, unless it posts an event. */
#define CHILD_GRACE (2 * MILLISECOND)
#define CHILD_LONGEST_DELAY (150 * MILLISECOND)

/* What it points to must outlive the engine. */
struct capture_setup {
    struct target *target;
    struct ring *ring;
    const struct settings *settings;
    gdb_entry_parser *parse_gdb_entry;
    uint64_t started;         /* no record is stamped earlier. With 0, that is when the files are created. */
    bool defers;              /* samples will tell which code is in use, through capture_want */
    image_lister *list_image; /* or NULL */
    bool is_attached;         /* the process may have an engine of its own, whose dump then gives names */
    code_lookup *look_up;     /* or NULL */
};

struct capture;

/* Touches no file. Returns NULL when memory is short. */
struct capture *capture_open(const struct capture_setup *setup);
/* Writes nothing more. Accepts NULL. */
void capture_close(struct capture *capture);

/* Takes an event from ring_first. It ignores those that are for its home. */
void capture_handle(struct capture *capture, const struct event *event);

/* Scans if there is a call for it, and writes what is due. Returns when to call again. */
struct next_scan capture_step(struct capture *capture);
/* Scans everything and writes everything. `exiting` also closes the dump. */
void capture_last_scan(struct capture *capture, bool exiting);

/* Says whether the calling thread stays with the engine, and so keeps its descriptors and is worth a
 * userfaultfd. */
void capture_set_lasting(struct capture *capture, bool lasting);

/* A sample or a stack has shown `address`. The next step or last scan writes the code there, if that was
 * deferred. */
void capture_want(struct capture *capture, uint64_t address);
bool capture_has_deferred(const struct capture *capture);
/* A range that holds all addresses of which capture_want need hear. */
struct range capture_wanted_span(const struct capture *capture);

/* In a child, forked at `stamp`, that has a copy of the engine: lets go of the parent's files, and keeps its
 * functions. */
void capture_forked(struct capture *capture, uint64_t stamp);
/* Gives a new engine the functions that `parent` has found, whose process forked this one at `started`. */
void capture_inherit(struct capture *child, const struct capture *parent);

/* Creates no file and takes no event from now on. */
void capture_stop(struct capture *capture);

/* False once no file can be written, or it was stopped. */
bool capture_is_on(const struct capture *capture);
bool capture_has_files(const struct capture *capture);
/* Whether memory in `range` may hold generated code. */
bool capture_has_code_in(const struct capture *capture, struct range range);
/* Whether the last scan brought code: then more is likely to come. */
bool capture_is_busy(const struct capture *capture);
