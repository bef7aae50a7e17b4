/* PyPy's record of which code objects each stretch of generated code is from: a skip list, in C's heap. */
#pragma once

#include "os/target.h"
#include "rangemap.h"

/* Starts zeroed, but for `target`. */
struct code_map {
    struct target *target;
    uint64_t head;          /* 0 until found */
    struct rangemap traces; /* those that were read */
};

/* Looks among the static variables in `data` for the head of a list that knows `address`. */
bool code_map_find_head(struct code_map *map, struct code data, uint64_t address);

/* Fills in the ids of the code objects at `address`, outermost first. Returns how many. */
size_t code_map_look_up(struct code_map *map, uint64_t address, uint64_t stamp, uint64_t *ids, size_t room);

/* Finds the last trace that starts before `end`, and the id of its outermost code object, which may be 0. */
bool code_map_trace_before(const struct code_map *map, uint64_t end, struct range *trace, uint64_t *id);

void code_map_free(struct code_map *map);
