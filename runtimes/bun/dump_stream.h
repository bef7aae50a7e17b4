/* Takes a jitdump as it is written, in pieces of any size, and keeps no more of it than the start of a
 * record. Pure. */
#pragma once

#include "name.h"

/* The fixed part of a load's record. */
struct streamed_load {
    uint32_t kind, size;
    uint64_t stamp;
    uint32_t pid, tid;
    uint64_t mapped_at, address, code_size, index;
};

/* It starts zeroed. */
struct dump_stream {
    uint64_t done; /* of the header, or of the record at hand */
    bool has_header;
    struct {
        struct streamed_load load;
        char name[NAME_LIMIT];
    } start;
};

/* Takes bytes off `rest` up to the end of the next load, and returns true with that in `start`. Returns false
 * once `rest` is used up. */
bool dump_stream_next(struct dump_stream *stream, struct text *rest);
