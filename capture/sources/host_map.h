/* The perf map that a host writes itself. Its names gain bytes and times here, and survive perf inject. */
#pragma once

#include "capture/output/follow.h"
#include "capture/output/output.h"

/* A zeroed one has no file yet. */
struct host_map {
    struct follow file;
    bool refused;
};

/* Hands the lines that are new to `sink`. */
void host_map_poll(struct host_map *map, struct output_state *output, struct symbol_sink sink);
/* Leaves it zeroed. */
void host_map_free(struct host_map *map);
