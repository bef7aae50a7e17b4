/* Lua's states, calls and function prototypes, read by a layout. */
#pragma once

#include "runtimes/lua/lua.h"

/* Every object starts with a link and a type, whose low bits are those of lua_type. */
enum { LUA_TYPE_OFFSET = 8, LUA_TYPE_MASK = 15 };
enum { LUA_TSTRING = 4, LUA_TFUNCTION = 6, LUA_TTHREAD = 8 };

enum { LUA_STATE_WORDS = 23, LUA_CALL_WORDS = 8, LUA_PROTO_SIZE = 120, LUA_INSTRUCTION_SIZE = 4 };

struct lua_thread {
    uint64_t address;
    uint64_t words[LUA_STATE_WORDS];
};

/* A CallInfo. */
struct lua_call {
    uint64_t address;
    uint64_t slot;   /* where the function lies on Lua's stack */
    uint64_t caller; /* 0 in the CallInfo at the bottom, which stands for the host and has no function */
    uint64_t words[LUA_CALL_WORDS];
};

enum lua_callee { LUA_NO_FUNCTION, LUA_C_FUNCTION, LUA_SCRIPT_FUNCTION };

union lua_proto {
    uint64_t words[LUA_PROTO_SIZE / 8];
    int32_t ints[LUA_PROTO_SIZE / 4];
};

/* The type of the object at `address`, or 0. */
unsigned lua_type_at(struct walk *walk, uint64_t address);

bool lua_read_thread(struct walk *walk, uint64_t address, struct lua_thread *thread);
bool lua_read_call(struct walk *walk, const struct lua_layout *layout, const struct lua_thread *thread,
                   uint64_t address, struct lua_call *call);

/* What `call` runs. `body` gets the address of its Proto or of its C function. */
enum lua_callee lua_read_callee(struct walk *walk, const struct lua_layout *layout,
                                const struct lua_call *call, uint64_t *body);

bool lua_read_proto(struct walk *walk, uint64_t address, union lua_proto *proto);

/* The line of the instruction at `index`, or 0. */
uint32_t lua_line_at(struct walk *walk, const struct lua_proto_layout *layout, const union lua_proto *proto,
                     uint32_t index);

/* Where the bytes of a string are, or 0 if there is no string at `address`. */
uint64_t lua_string_text(struct walk *walk, uint64_t address);

enum lua_lesson {
    LUA_NOTHING_LEARNED,
    LUA_THREAD_IS_IDLE,
    LUA_GOOD_FOR_NOW, /* it fits this stack, which has too little in it to rule out all other layouts */
    LUA_VERIFIED,
};

/* Finds the layout in the stack of a thread. `draft` is one that was good before, or NULL. */
enum lua_lesson lua_learn(struct walk *walk, const struct lua_thread *thread, const struct lua_layout *draft,
                          struct lua_layout *layout);

/* The name under which the standard library lists a C function, as "table.sort". Returns false if it has
 * none. `name` has room for WALK_TEXT_SIZE. */
bool lua_builtin_name(struct walk *walk, const struct lua_runtime *lua, uint64_t function, char *name);
