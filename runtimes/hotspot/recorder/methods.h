/* Java methods, read from the JVM's metaspace when a sample first shows them. */
#pragma once

#include "hashmap.h"
#include "runtimes/hotspot/recorder/layout.h"
#include "runtimes/hotspot/recorder/streams.h"
#include "runtimes/hotspot/recorder/unloading.h"
#include "source_frame.h"

/* A sample is decoded some time after it was taken. */
struct jvm_times {
    uint64_t sampled, now;
};

struct jvm_method {
    struct source_function source;
    uint32_t function;     /* the recording's number for `source`; the caller's to set */
    struct range bytecode; /* empty for a native method */
    struct jvm_lines lines;

    uint64_t loader;
    uint64_t identity;           /* differs for another method at the same address */
    struct range seen;           /* the times between which the address is known to mean this method */
    struct jvm_method *replaced; /* the last one at that address, which code may still refer to */
};

struct jvm_methods {
    const struct jvm_layout *layout;
    struct hashmap by_address;
    struct jvm_unloading unloading;
};

/* What the Method* `address` meant when the sample was taken. NULL if it is no method, or if its class may
 * have been unloaded since. The result is valid until jvm_methods_free. */
struct jvm_method *jvm_methods_find(struct jvm_methods *methods, uint64_t address, struct jvm_times times);

/* The same for a method that the sampled code refers to, and so has kept alive ever since. */
struct jvm_method *jvm_methods_find_alive(struct jvm_methods *methods, uint64_t address,
                                          struct jvm_times times);

void jvm_methods_free(struct jvm_methods *methods);
