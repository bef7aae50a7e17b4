/* A jitdump, less the records that no sample would resolve to. */
#pragma once

#include "jitdump.h"
#include "rangemap.h"

/* An address that perf may look up, and when. */
struct sighting {
    uint64_t stamp, address;
};

struct sightings VEC(struct sighting);

/* A load with the records that lead up to it, or a move. */
struct piece {
    uint64_t stamp;
    struct range code;  /* as perf maps it */
    struct range bytes; /* in the dump; `last` is where the load or the move itself starts */
    uint64_t last, index;
    bool is_move, kept;
};

struct dump {
    const uint8_t *bytes;
    struct jitdump_header header;
    struct pieces VEC(struct piece) pieces;
};

/* Reads as far as perf would. Returns 0, or -EBADMSG if this is no jitdump that we know. */
int dump_parse(struct dump *dump, const uint8_t *bytes, size_t size);
void dump_free(struct dump *dump);

/* Keeps the pieces that hold a sighting at its time. `sightings` is in order of time, or NULL to keep all. */
void dump_choose(struct dump *dump, const struct sightings *sightings);

/* Appends a dump of the kept pieces, as written by `pid`. Returns how many functions it has. */
size_t dump_write(const struct dump *dump, uint32_t pid, struct bytes *out);
