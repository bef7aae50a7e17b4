/* The jitdump files that a host writes itself. */
#pragma once

#include "capture/output/output.h"

/* A zeroed one has none. */
struct host_dumps {
    struct host_dump_list VEC(struct host_dump) files;
    bool reads_ours; /* also one that this library has written */
    bool expected;   /* the host has been seen to open or map one */
    /* A dump is found by its executable mapping, which follows soon after the host opens it, or never. The
     * pause between searches doubles. */
    uint64_t next_search, search_pause;
};

/* Hands the functions that are new to `sink`. `last` says that the process may end now. */
void host_dumps_poll(struct host_dumps *dumps, struct target *target, const struct output_state *output,
                     bool last, struct symbol_sink sink);
/* Leaves it zeroed. */
void host_dumps_free(struct host_dumps *dumps);
