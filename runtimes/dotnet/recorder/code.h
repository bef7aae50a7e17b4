/* One stretch of code that .NET has named, and the source frames at each address in it. */
#pragma once

#include "runtimes/dotnet/recorder/inlines.h"
#include "runtimes/dotnet/recorder/methods.h"
#include "runtimes/frame_cache.h"

/* What all code in a process shares. */
struct dotnet_process {
    struct recorded_process *process;
    struct dotnet_methods methods;
    unsigned lessons; /* methods from which the layout could not be learned */
};

struct named_method {
    struct dotnet_method method;
    struct bytes name;
    uint32_t function; /* FUNCTION_BY_ADDRESS if it has no name */
    bool is_looked_up;
};

struct dotnet_code {
    const char *tier;
    struct inline_tree tree;
    struct named_method root, *inlined; /* the latter by node */
    struct frame_cache cache;
    struct hashmap checked_calls; /* the addresses whose callee was known when they were cached */
};

/* The root has no name if `function` is no method. */
struct dotnet_code dotnet_code_read(struct dotnet_process *dotnet, const struct generated_function *function);

/* `callee` is the name of the method that the frame has called, or NULL. */
void dotnet_code_emit(struct dotnet_process *dotnet, struct dotnet_code *code, struct machine_frame *frame,
                      const char *callee);

void dotnet_code_free(struct dotnet_code *code);
