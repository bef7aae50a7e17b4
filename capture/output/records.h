/* A process's live code, and the two files that it is written to. The other parts of the output stage work on
 * it. */
#pragma once

#include "capture/output/dump.h"
#include "capture/output/map.h"
#include "codetable.h"
#include "tracker.h"

struct records {
    struct target *target;
    const struct settings *settings;
    struct decoder *decoder; /* or NULL */
    struct tracker *tracker;
    struct surroundings around;
    /* Writes a load that is due, and tells the table. */
    void (*write)(void *context, struct load *load);
    void *context;

    struct codetable table;
    struct dump dump;
    struct map map;
    struct bytes scratch;
};

/* Hands `load`, which may be NULL, to the table. */
void records_add(struct records *records, struct load *load);

/* A load with the tracker's bytes for those parts that have none, or NULL when memory is short. */
struct load *records_load(struct records *records, struct function *function, struct body body,
                          enum jitdump_role role, uint64_t stamp);

/* Has the written piece at `range` wait to be written again, with the stamp that it has. */
void records_renew(struct records *records, struct range range);

/* Writes the loads that are due at `now`, or stamped before `stamp`. Returns when more are due. No load waits
 * for longer than OUTPUT_TIMEOUT. */
uint64_t records_write(struct records *records, uint64_t now, uint64_t stamp);
#define OUTPUT_TIMEOUT (60 * MILLISECOND)

/* As output_inherit. */
void records_inherit(struct records *child, const struct records *parent, uint64_t stamp);
