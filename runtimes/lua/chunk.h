/* Tells the recorder of Lua functions by their chunk and first line, for they have no names. LuaJIT uses it
 * too. */
#pragma once

#include "runtimes/walk.h"

#define LUA_ANONYMOUS "(anonymous)"
#define LUA_NO_LINE UINT32_MAX /* as the first line of a function that was stripped of it */

/* The last chunk of a walk. Zero at first. */
struct lua_chunk {
    uint64_t source; /* the address of its name: "@" and a path, "=" and any text, or else its code */
    uint64_t id;
};

/* `source` is 0 for a chunk that was stripped. Returns false if it cannot be read. */
bool lua_chunk_select(struct walk *walk, struct lua_chunk *chunk, uint64_t source);

/* Pushes `frame` for the function at `first_line`, which is 0 for the chunk itself. Returns false if there is
 * no room. */
bool lua_chunk_push(struct walk *walk, const struct lua_chunk *chunk, uint32_t first_line,
                    struct walk_frame frame);

/* Copies the name of the function that a line of source starts to define. Returns false unless there is
 * exactly one, and it has a name. `name` has room for WALK_TEXT_SIZE. */
bool lua_defined_name(const char *line, char *name);
