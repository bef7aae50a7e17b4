/* The allocator. Inside a host it is the library's own heap, which only the engine may use; in the
 * command and the tests it is malloc. Code that can run in a host calls nothing that allocates
 * behind its back (strdup, qsort, stdio streams). */
#pragma once

#include <stddef.h>
#include <string.h>

/* As realloc, for a `size` above 0. Returns NULL, and leaves `block` alone, when memory is short. */
void *mem_resize(void *block, size_t size);

/* Accepts NULL. */
void mem_free(void *block);

static inline void *mem_alloc(size_t size)
{
    return mem_resize(NULL, size ? size : 1);
}

static inline void *mem_zalloc(size_t size)
{
    void *block = mem_alloc(size);
    return block ? memset(block, 0, size) : NULL;
}

/* A copy of `size` bytes with a NUL behind it. */
static inline void *mem_copy(const void *bytes, size_t size)
{
    char *copy = mem_alloc(size + 1);
    if (!copy)
        return NULL;
    if (size)
        memcpy(copy, bytes, size);
    copy[size] = '\0';
    return copy;
}
