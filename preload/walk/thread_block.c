/* Reads the dynamic thread vector, as a debugger does. */
#include "preload/walk/thread_block.h"

#if defined(__GLIBC__) && (defined(__x86_64__) || defined(__aarch64__))

static uint64_t vector_address(void)
{
    uint64_t vector;
#ifdef __x86_64__
    __asm__("mov %%fs:8, %0" : "=r"(vector));
#else
    vector = *(uint64_t *)__builtin_thread_pointer();
#endif
    return vector;
}

uint64_t thread_block(struct target *self, size_t module)
{
    enum { ENTRY_SIZE = 16 };
    const uint64_t unallocated = UINT64_MAX;
    uint64_t vector = vector_address();
    /* The entry before the first holds the length. */
    if (module > target_get(self, uint64_t, vector - ENTRY_SIZE))
        return 0;
    uint64_t block = target_get(self, uint64_t, vector + module * ENTRY_SIZE);
    return block == unallocated ? 0 : block;
}

#elif defined(__GLIBC__)

uint64_t thread_block(struct target *self, size_t module)
{
    (void)self, (void)module;
    return 0;
}

#else

void *__tls_get_addr(size_t *module_and_offset);

/* musl gives every thread its block when the object is loaded. */
uint64_t thread_block(struct target *self, size_t module)
{
    (void)self;
    return (uintptr_t)__tls_get_addr((size_t[]){module, 0});
}

#endif
