/* The note that Mono's part in the host sends when a thread starts or stops collecting or compiling. */
#pragma once

#include "basics.h"

enum mono_activity { MONO_COLLECTING, MONO_COMPILING };

struct mono_note {
    uint64_t stack; /* an address on the thread's stack, which tells the thread in any pid namespace */
    uint32_t activity;
    uint32_t starts;
};
