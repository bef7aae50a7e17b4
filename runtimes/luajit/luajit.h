/* The walker for LuaJIT 2.1 with 64-bit references. */
#pragma once

#include "runtimes/walk.h"

#include <stdatomic.h>

enum {
    LUAJIT_BUILTINS = 256,
    LARGEST_BARE_LUAJIT =
        1 << 20, /* it has 0.5 MiB of code; an image with more is a program that embeds it */
};

/* The offsets are from the global state, and 0 until they are found there. */
struct luajit_runtime {
    struct range code; /* of the image */
    _Atomic uint16_t vm_state, trace_base, traces;
    atomic_bool is_nameless[LUAJIT_BUILTINS];
};

enum walk_result luajit_walk(struct luajit_runtime *luajit, struct walk *walk);
