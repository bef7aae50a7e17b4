/* A process's jitdump while it grows: its timeline of code, and its runtimes' notes. Fork children keep a
 * reference to their parent's. */
#pragma once

#include "timeline.h"

struct dump_note {
    uint64_t stamp, record;
};

struct live_dump {
    char *path;
    uint32_t pid;
    unsigned references;
    uint64_t since; /* what it says of earlier times belongs to another program */
    uint64_t read_stamp;
    uint64_t notes_read; /* the offset before which all have been seen */
    unsigned round;      /* of its last live_dump_reload */
    struct code bytes;   /* they move as it grows */
    struct code_timeline timeline;
    struct dump_notes VEC(struct dump_note) notes; /* those that wait, the earliest last */
    struct live_dump *parent;                      /* has the code from before `since`, or is NULL */
};

struct note_sink {
    void *context;
    void (*take)(void *context, uint64_t stamp, const struct jitdump_note *note);
};

/* The file need not exist. */
struct live_dump *live_dump_open(const char *folder, uint32_t pid, uint64_t since, struct live_dump *parent);
void live_dump_release(struct live_dump *dump);

/* Catches up with the code as it was at `stamp`, and hands over the notes on the way. Stamps should not fall.
 */
void live_dump_advance(struct live_dump *dump, uint64_t stamp, struct note_sink sink);

/* Reads what is new in the file now, however lately it did so. */
void live_dump_read(struct live_dump *dump);

/* Reads it anew after records were dropped from it, once for each `round`. Loads get other numbers. */
void live_dump_reload(struct live_dump *dump, unsigned round);

/* What is at `address`, or NULL. Sets `owner` to the dump that says so: this one, or an ancestor's. */
const struct code_placement *live_dump_at(struct live_dump *dump, uint64_t address, struct live_dump **owner);

/* Reads the record at `offset`, if it is of this kind. 0 is no offset. */
bool live_dump_record(const struct live_dump *dump, uint64_t offset, uint32_t kind,
                      struct jitdump_record *record);
