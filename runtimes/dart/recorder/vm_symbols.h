/* The Dart SDK strips its VM, and lists the VM's functions in a file beside it: dartvm.sym. */
#pragma once

#include "runtimes/frames.h"
#include "vec.h"

/* A zeroed one is empty. */
struct vm_symbols {
    struct bytes file;
    size_t count;
};

/* Leaves it empty unless the file is there and agrees with what `vm` exports. */
void vm_symbols_read(struct vm_symbols *symbols, const struct mapped_file *vm, uint32_t pid);

/* The function at `address`, as the VM's file counts, or NULL. */
const char *vm_symbols_at(const struct vm_symbols *symbols, uint64_t address);
