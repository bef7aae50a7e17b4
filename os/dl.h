/* The loader's functions, which before glibc 2.34 are in a library that the host may lack. */
#pragma once

#include "os/next.h"

#include <dlfcn.h>

/* The function, or NULL. It is looked up at its first use, so that no process pays for it at start. */
#define DL(symbol)                                                                                           \
    ({                                                                                                       \
        static struct next late_ = {.name = #symbol};                                                        \
        (__typeof__(&(symbol)))next_resolve(&late_);                                                         \
    })
