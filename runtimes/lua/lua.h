/* The walker for Lua 5. What differs between releases is found in the first stacks that are sampled. */
#pragma once

#include "runtimes/learn.h"

/* Offsets in a Proto. */
struct lua_proto_layout {
    uint16_t code, code_size, source, lines;
    uint16_t first_line;  /* the last line follows it */
    bool has_line_deltas; /* a byte for each instruction, with a few absolute lines; or else an int each */
};

struct lua_layout {
    uint16_t current_call; /* in a lua_State; the global state comes before it */
    uint16_t first_call;   /* in a lua_State, if its CallInfos are an array; 0 if they are a list */
    uint16_t saved_pc;     /* in a CallInfo */
    uint16_t body;         /* in a closure: its Proto or its C function */
    struct lua_proto_layout proto;
};

struct lua_runtime {
    struct range code, data; /* of the image */
    struct walk_lesson lesson, draft_lesson;
    struct lua_layout layout;
    struct lua_layout draft; /* for a program that has shown nothing but its main chunk */
};

enum walk_result lua_walk(struct lua_runtime *lua, struct walk *walk);
