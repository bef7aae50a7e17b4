/* Walks the frames on one Lua stack of LuaJIT's. */
#pragma once

#include "runtimes/lua/chunk.h"
#include "runtimes/luajit/objects.h"

/* What the interpreter keeps on the C stack for each entry. The low bits of a pointer to it are flags. */
enum { C_FRAME_STATE = 16, C_FRAME_FLAGS = 3 };
#ifdef __x86_64__
enum { C_FRAME_RESULTS = 8, C_FRAME_PC = 24, C_FRAME_PREVIOUS = 32 };
#else
enum { C_FRAME_RESULTS = 40, C_FRAME_PC = 8, C_FRAME_PREVIOUS = 0 };
#endif

struct luajit_walker {
    struct walk *walk;
    struct luajit_runtime *luajit;
    struct lua_chunk chunk;

    uint64_t address; /* of `state` */
    struct luajit_state state;

    /* The frame at hand. */
    uint64_t base, pc, c_frame;
};

/* Whether the frame at `base` is that of a Lua function with `pc` in its code. */
bool luajit_frame_runs(const struct luajit_walker *walker, uint64_t base, uint64_t pc);

/* Whether the frame at `base` returns to one that has made that call. */
bool luajit_frame_is_linked(const struct luajit_walker *walker, uint64_t base);

/* Pushes the frames that a trace has inlined, and its own. Then the frame at hand is its caller. */
enum walk_result luajit_push_trace(struct luajit_walker *walker, const struct luajit_snapshot *snapshot);

/* Pushes the frames from the one at hand to the bottom of the stack. */
enum walk_result luajit_push_frames(struct luajit_walker *walker, uint32_t innermost_flags);

/* The first C frame from `c_frame` outwards that runs Lua code, or 0. */
uint64_t luajit_running_c_frame(struct walk *walk, uint64_t c_frame);
