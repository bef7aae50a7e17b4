/* What a runtime's folder tells the commands that read a recording: how to read its names, which of its
 * frames are plumbing, and what to advise. It is all pure text work, for the runtime may be on another
 * machine. Define one in runtimes/NAME/recorder/:
 *
 *     RUNTIME_NAMING(v8, .language = "JavaScript", .files = "node nodejs libnode.so*", ...);
 *
 * A list of patterns has fnmatch's patterns with one space between them. Any member may be NULL. */
#pragma once

#include "name.h"
#include "source_frame.h"

/* The fields in a name such as "JS:*parse /app/orders.js:12:3". Name, file and first line should be what the
 * runtime's decoder gives for that function, so that both are one row. */
struct name_fields {
    struct bytes name; /* append it: qualified, with no tier, file or line */
    struct text file;  /* or empty */
    uint32_t first_line;
    const char *tier;         /* static, or NULL */
    enum execution execution; /* preset to EXECUTION_COMPILED */
};

struct runtime_naming {
    const char *word;
    const char *language; /* of the functions that split_name takes apart */

    /* Patterns for the names, without a folder, of the runtime's own executables and libraries. Their frames
     * outside the program's outermost function are start-up, and so plumbing. */
    const char *files;

    /* Patterns for the plumbing among native symbols (demangled, with no parameters) and among generated code
     * that split_name leaves alone: eval loop, call trampolines, adapters. They hold in any file. Plumbing
     * is folded only in stacks that have a function with a language. */
    const char *plumbing;

    /* Takes apart a name from a jitdump or a perf map. Returns false for what is no function of the program
     * (a stub), or not in this runtime's spelling. It is asked only if the recording maps one of `files`, or
     * if a dump has a note under this runtime's word. */
    bool (*split_name)(const char *name, struct name_fields *fields);

    /* Sentences for a profile that lies mostly in `files` or `plumbing`, and shows none of the program's
     * functions. They must be true of every build of the runtime. */
    const char *advice;
};

#define RUNTIME_NAMING(name, ...)                                                                            \
    static const struct runtime_naming name##_naming = {.word = #name, __VA_ARGS__};                         \
    __attribute__((used,                                                                                     \
                   section("jitspy_namings"))) static const struct runtime_naming *name##_naming_entry =     \
        &name##_naming
