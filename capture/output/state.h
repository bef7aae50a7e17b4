/* What the files of the output stage share, and what each does for the others. */
#pragma once

#include "capture/output/dump.h"
#include "capture/output/hint_files.h"
#include "capture/output/map.h"
#include "capture/output/output.h"
#include "codetable.h"
#include "hint_policy.h"

/* A moment at which all code in `range` was stamped anew. */
struct repair {
    uint64_t stamp;
    struct range range;
};

struct repairs {
    struct rangemap flips;                      /* those not judged yet */
    struct rangemap hidden;                     /* the coverage of all flips */
    struct repair_list VEC(struct repair) done; /* the latest ones, by stamp */
};

/* Addresses that are reserved for unwind tables: from `next` on they are free. */
struct table_area {
    struct range range;
    uint64_t next;
};

struct frames {
    struct table_areas VEC(struct table_area) table_areas;
    struct rangemap no_table_area; /* code that none could be found for */
    struct bytes rules, tables;
};

struct naming {
    struct shape_holders holders; /* of hinted fingerprints */
    struct rangemap twins;        /* a fingerprint and a number, to the function that has both in its name */
    bool stale;                   /* functions that were written may now have other names */
    uint64_t next_pass;
};

struct output_state {
    struct target *target;
    const struct settings *settings;
    struct file_owner owner;
    struct symbol_sink fetch;
    struct decoder *decoder;
    struct tracker *tracker;
    struct surroundings around;
    bool started;
    uint64_t forgotten; /* when memory with code in it last went */
    uint64_t flushed;   /* when the look before this one ended */
    uint64_t cpu;       /* as of the last call that told it */
    struct codetable table;
    struct dump dump;
    struct map map;
    struct repairs repairs;
    struct frames frames;
    struct naming naming;
    struct hint_files hints;
    struct bytes scratch;
};

/* records.c: from the table to the files */

/* Hands `load`, which may be NULL, to the table. */
void records_add(struct output_state *output, struct load *load);

/* A load with the tracker's bytes for those parts that have none, or NULL when memory is short. */
struct load *records_load(struct output_state *output, struct function *function, struct body body,
                          enum jitdump_role role, uint64_t stamp);

/* Has the written piece at `range` wait to be written again, with the stamp that it has. */
void records_renew(struct output_state *output, struct range range);

/* Writes the loads that are due at `now`, or stamped before `stamp`. Returns when more are due. */
uint64_t records_write(struct output_state *output, uint64_t now, uint64_t stamp);

/* claims.c: ranges that a runtime or a hint states */

/* Names the bytes in `range` as an address hint says. */
void reports_take_hint(struct output_state *output, struct range range, const char *name);

/* naming.c: the scanner's names, and hints on shapes */

/* The name to write for the function of `load`, whose parts that are left make up `body`. */
const char *naming_choose(struct output_state *output, const struct load *load, struct body body);

/* Gives written code the names that hints have brought since. Returns when to call again, or NEVER. */
uint64_t naming_catch_up(struct output_state *output, uint64_t now, bool final);

/* revise.c: code that is gone */

/* Renames dead code in the dump by the hints on shapes, and by `hints.orphans`, which it empties. */
void revise_dump(struct output_state *output);

/* frames.c: unwind tables */

/* Where a part's load is to be written, and what became of its tables. */
struct placement {
    uint64_t address;
    uint32_t tail;
    bool has_tables;
};

/* Appends the unwind record of `body.parts[part]` to the dump's batch, if it gets one. `stamp` is as it goes
 * into the dump. */
struct placement frames_put(struct output_state *output, const struct load *load, struct body body,
                            size_t part, uint64_t stamp);

/* Appends the unwind record of code that keeps a frame pointer. */
void frames_put_pointer(struct output_state *output, uint64_t stamp);

/* repair.c: records that perf's mapping events hide */

/* Stamps the load with `index` anew at each repair since `stamp`. Returns 0 or a negative errno value. */
int repair_replay(struct output_state *output, uint64_t index, struct range range, uint64_t stamp);

/* Repairs the flips in `range` that have lasted for long enough, or with `final` at all. */
void repair_settle(struct output_state *output, struct range range, uint64_t now, bool final);

void repair_reset(struct repairs *repairs);
