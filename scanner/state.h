/* The inside of a decoder: its instruction set, its caches and its scratch memory.
 * Only the files behind decoder.h and function.h include this. */
#pragma once

#include "listing.h"
#include "meanings.h"
#include "references.h"
#include "unwind/trace.h"
#include "x86_64/form.h"

struct decoder {
    const struct isa *isa;
    struct meanings meanings;
    struct x86_forms x86_forms;
    struct listing listing;
    struct dead_ends dead_ends;
    struct trace trace;
};
