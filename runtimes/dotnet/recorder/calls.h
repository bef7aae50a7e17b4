/* Where the IL of a method calls another. */
#pragma once

#include "runtimes/dotnet/recorder/methods.h"

enum { MOST_CALL_SITES = 32 };

struct call_sites {
    bool is_known; /* the IL could be read, and all sites are here */
    size_t count;
    uint32_t il_offsets[MOST_CALL_SITES];
};

/* The calls in `method` that can lead to one named `callee`, which is qualified: those of that name, or if
 * there are none, those through a delegate or a pointer. */
struct call_sites dotnet_find_calls(struct target *target, struct dotnet_method method, const char *callee);
