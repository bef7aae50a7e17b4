/* /tmp/perf-<pid>.map. While it is ours, its lines are disjoint and name each address's last occupant.
 * Once it is the host's, we only fill its gaps, at exit. */
#pragma once

#include "capture/output/owner.h"
#include "namemap.h"

enum map_state {
    MAP_UNUSED, /* not started, or not wanted */
    MAP_OURS,
    MAP_HOSTS,
    MAP_FILLED, /* the host's, with lines of ours behind its own */
    MAP_FAILED,
};

/* One with only its owner set is MAP_UNUSED. */
struct map {
    struct file_owner *owner;
    enum map_state state;
    char path[64];
    struct file *file;
    uint64_t size, changed; /* of the file, as we left it; or where the host's lines start */
    uint64_t tail_hash;
    bool capped;
    struct bytes batch;       /* lines that overlap nothing */
    struct namemap waiting;   /* lines that overlap some in the file, or that may fill the host's gaps */
    struct rangemap coverage; /* of all lines, to an offset in the file that none of them is below */
    uint64_t settled;         /* no line below this offset overlaps one that waits */
    uint64_t next_rewrite;
};

void map_start(struct map *map);

/* `name` is clean. */
void map_add(struct map *map, struct range range, const char *name);

/* Writes what is due at `now`. Returns when more is, or NEVER. */
uint64_t map_flush(struct map *map, uint64_t now);

/* Writes all, and seals the file. */
void map_finish(struct map *map);

/* Whether the file is the host's. Then `size` is where its lines start. */
bool map_is_hosts(struct map *map);

/* Gives up the file if it is at `path`. */
void map_yield(struct map *map, const char *path);

/* Appends what the host's file lacks of the waiting lines, unless the host may not be done with it. */
void map_fill_gaps(struct map *map);

/* Lets go of the file, unwritten. */
void map_abandon(struct map *map);
