#include "runtimes/hotspot/recorder/unloading.h"

#include <string.h>

#define COUNTER "java.cls.unloadedClasses"

enum { MOST_COUNTERS = 4096, MOST_LOADERS = 1 << 18 };

static uint64_t find_counter(const struct jvm_layout *layout)
{
    uint64_t start = jvm_read(layout, 0, layout->counters);
    uint64_t entry = start + jvm_read(layout, start, layout->counters_offset);
    for (uint64_t left = MIN(jvm_read(layout, start, layout->counters_count), (uint64_t)MOST_COUNTERS); left;
         left--) {
        char name[sizeof COUNTER + 1];
        jvm_read_text(layout->target, entry + jvm_read(layout, entry, layout->counter_name), name,
                      sizeof name);
        if (strcmp(name, COUNTER) == 0)
            return entry + jvm_read(layout, entry, layout->counter_value);
        entry += jvm_read(layout, entry, layout->counter_size);
    }
    return 0;
}

/* The list has the oldest last. A hidden class may have an entry of its own. */
static void find_lasting(struct jvm_unloading *unloading, const struct jvm_layout *layout)
{
    uint64_t loader = jvm_read(layout, 0, layout->loaders);
    memset(unloading->lasting, 0, sizeof unloading->lasting);
    for (size_t count = 0; loader && count < MOST_LOADERS; count++) {
        if (!jvm_read(layout, loader, layout->loader_is_hidden)) {
            memmove(unloading->lasting + 1, unloading->lasting, sizeof unloading->lasting - sizeof loader);
            unloading->lasting[0] = loader;
        }
        loader = jvm_read(layout, loader, layout->loader_next);
    }
}

uint64_t jvm_unloading_safe_since(struct jvm_unloading *unloading, const struct jvm_layout *layout,
                                  uint64_t loader, uint64_t now)
{
    if (!unloading->is_open)
        unloading->counter = find_counter(layout);
    unloading->is_open = true;
    uint64_t count = target_get(layout->target, uint64_t, unloading->counter);
    if (!unloading->counter || count > unloading->count) {
        unloading->count = count;
        unloading->changed = now;
    }
    if (unloading->changed && !unloading->lasting[COUNT_OF(unloading->lasting) - 1])
        find_lasting(unloading, layout);
    for (size_t i = 0; i < COUNT_OF(unloading->lasting); i++)
        if (loader && loader == unloading->lasting[i])
            return 0;
    return unloading->changed;
}
