/* How Erlang's generated code uses the registers of x86-64, by their DWARF numbers. */
#pragma once

#include "sample_ring.h"

enum {
    ERLANG_SCHEDULER_REGISTERS =
        3, /* rbx: points into a structure just above the C stack that it switches to */
    ERLANG_PROCESS = 13,
    ERLANG_HEAP_TOP = 15,
    ERLANG_SWITCH_DISTANCE = 1024, /* at most, from that stack to rbx */
};

/* Every release exports it, for native functions. */
#define ERLANG_EXPORT "enif_alloc"
