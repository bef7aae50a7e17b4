/* Lets a runtime's part in the recorder improve on the names that its walker gives. */
#pragma once

#include "runtimes/frames.h"
#include "runtimes/walk.h"

struct walk_namer {
    const char *language; /* as in struct walk_runtime */
    /* Called whenever a walker describes a function. Its file is absolute if it could be found. Texts that
     * this sets must last until the next call. */
    void (*rename)(struct recorded_process *process, struct source_function *function);
};

/* Gets each line of a file in turn, from number 1. Returns whether it has set `name`, of WALK_TEXT_SIZE. */
typedef bool line_namer(const char *line, uint64_t number, char *name);

/* What `name_line` makes of the function's first line, or NULL. Valid until the next call. */
const char *source_name_at(struct recorded_process *process, const struct source_function *function,
                           line_namer *name_line);

/* RUNTIME_NAMER(lua, .language = "Lua", .rename = name_from_source); */
#define RUNTIME_NAMER(id, ...)                                                                               \
    static const struct walk_namer id##_namer = {__VA_ARGS__};                                               \
    __attribute__((used, section("jitspy_namers"))) static const struct walk_namer *id##_namer_entry =       \
        &id##_namer
