/* A method is read some time after it was sampled. If its class was unloaded meanwhile, another may lie at
 * its address. This tells when that cannot have happened. */
#pragma once

#include "runtimes/hotspot/recorder/layout.h"

/* Starts zeroed. */
struct jvm_unloading {
    bool is_open;
    uint64_t counter;        /* the address of the JVM's count of unloaded classes, or 0 if it keeps none */
    uint64_t count, changed; /* its last value, and when we first saw that */
    uint64_t lasting[3];     /* the data of the boot, platform and application loaders */
};

/* The time since which a class of that loader, which has just been read, is known to have had its address. */
uint64_t jvm_unloading_safe_since(struct jvm_unloading *unloading, const struct jvm_layout *layout,
                                  uint64_t loader, uint64_t now);
