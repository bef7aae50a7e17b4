/* What the hooks on memory do around their call, shared with the hook on syscall(). */
#pragma once

#include "basics.h"

/* Filled by a *_begin, which returns whether the call concerns code. If so, memory_end must follow. */
struct memory_change {
    struct range range;
    int prot, flags;
    uint64_t caller;
    bool maps;           /* the call's result is the range's address */
    struct range source; /* what mremap moves */
};

bool memory_map_begin(struct memory_change *change, uint64_t address, size_t size, int prot, int flags,
                      int fd, uint64_t caller);
bool memory_protect_begin(struct memory_change *change, uint64_t address, size_t size, int prot,
                          uint64_t caller);
bool memory_unmap_begin(struct memory_change *change, uint64_t address, size_t size);
bool memory_remap_begin(struct memory_change *change, uint64_t address, size_t size, size_t new_size,
                        int flags, uint64_t target, uint64_t caller);

/* `result` is what libc returned: -1 for a failure. */
void memory_end(const struct memory_change *change, long result);
