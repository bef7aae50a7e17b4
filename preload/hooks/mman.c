/* The hooks on <sys/mman.h>. A call that concerns no code is passed on after a flag and a range test. */
#include "os/next.h"
#include "preload/engine/life.h"
#include "preload/hooks/code_pages.h"
#include "preload/hooks/memory.h"
#include "preload/walk/removals.h"
#include "runtimes/host.h"

#include <stdarg.h>
#include <sys/mman.h>

DECLARE_NEXT(mmap);
DECLARE_NEXT(mprotect);
DECLARE_NEXT(mremap);
DECLARE_NEXT(munmap);

static inline bool touches_code(const void *address, size_t size)
{
    return code_pages_touch((struct range){(uintptr_t)address, (uintptr_t)address + size});
}

/* The slow paths are functions of their own, so that the quick ones end in a jump: after a system call,
 * every return is mispredicted. */
#define SLOW_PATH __attribute__((noinline)) static

SLOW_PATH void *map_code(void *address, size_t size, int prot, int flags, int fd, off_t offset,
                         uint64_t caller)
{
    struct memory_change change;
    bool noted = memory_map_begin(&change, (uintptr_t)address, size, prot, flags, fd, caller);
    void *result = NEXT(mmap)(address, size, prot, flags, fd, offset);
    if (noted)
        memory_end(&change, (long)result);
    return result;
}

SLOW_PATH void *reserve(void *address, size_t size, int flags, int fd, off_t offset, uint64_t caller)
{
    void *result = NEXT(mmap)(address, size, PROT_NONE, flags, fd, offset);
    if (result != MAP_FAILED)
        life_memory_reserved(caller);
    return result;
}

HOOK void *mmap(void *address, size_t size, int prot, int flags, int fd, off_t offset)
{
    if ((prot & PROT_EXEC) || ((flags & MAP_FIXED) && touches_code(address, size)))
        return map_code(address, size, prot, flags, fd, offset, HOOK_CALLER);
    if (prot == PROT_NONE && life_heeds_reservations &&
        (flags & (MAP_ANONYMOUS | MAP_FIXED)) == MAP_ANONYMOUS)
        return reserve(address, size, flags, fd, offset, HOOK_CALLER);
    return NEXT(mmap)(address, size, prot, flags, fd, offset);
}

SLOW_PATH int unmap_code(void *address, size_t size)
{
    struct memory_change change;
    bool noted = memory_unmap_begin(&change, (uintptr_t)address, size);
    int result = NEXT(munmap)(address, size);
    if (noted)
        memory_end(&change, result);
    return result;
}

static inline int unmap(void *address, size_t size)
{
    return touches_code(address, size) ? unmap_code(address, size) : NEXT(munmap)(address, size);
}

SLOW_PATH int unmap_beside_walks(void *address, size_t size)
{
    int ticket = removal_begin((struct range){(uintptr_t)address, (uintptr_t)address + size});
    int result = unmap(address, size);
    removal_end(ticket);
    return result;
}

HOOK int munmap(void *address, size_t size)
{
    return removals_matter ? unmap_beside_walks(address, size) : unmap(address, size);
}

SLOW_PATH int protect_code(void *address, size_t size, int prot, uint64_t caller)
{
    struct memory_change change;
    names_flipping(caller, !(prot & PROT_EXEC));
    bool noted = memory_protect_begin(&change, (uintptr_t)address, size, prot, caller);
    int result = NEXT(mprotect)(address, size, prot);
    if (noted)
        memory_end(&change, result);
    return result;
}

static inline int protect(void *address, size_t size, int prot, uint64_t caller)
{
    if ((prot & PROT_EXEC) || touches_code(address, size))
        return protect_code(address, size, prot, caller);
    return NEXT(mprotect)(address, size, prot);
}

SLOW_PATH int protect_beside_walks(void *address, size_t size, int prot, uint64_t caller)
{
    int ticket = removal_begin((struct range){(uintptr_t)address, (uintptr_t)address + size});
    int result = protect(address, size, prot, caller);
    removal_end(ticket);
    return result;
}

HOOK int mprotect(void *address, size_t size, int prot)
{
    if (!(prot & PROT_READ) && removals_matter)
        return protect_beside_walks(address, size, prot, HOOK_CALLER);
    return protect(address, size, prot, HOOK_CALLER);
}

HOOK void *mremap(void *address, size_t size, size_t new_size, int flags, ...)
{
    enum { TAKES_TARGET = MREMAP_FIXED | 4 /* MREMAP_DONTUNMAP */ };
    va_list args;
    va_start(args, flags);
    void *target = flags & TAKES_TARGET ? va_arg(args, void *) : NULL;
    va_end(args);
    struct memory_change change;
    bool noted = memory_remap_begin(&change, (uintptr_t)address, size, new_size, flags, (uintptr_t)target,
                                    HOOK_CALLER);
    void *result = NEXT(mremap)(address, size, new_size, flags, target);
    if (noted)
        memory_end(&change, (long)result);
    return result;
}

#ifdef __GLIBC__
DECLARE_NEXT(pkey_mprotect);

HOOK void *mmap64(void *address, size_t size, int prot, int flags, int fd, off64_t offset)
    __attribute__((alias("mmap")));

HOOK int pkey_mprotect(void *address, size_t size, int prot, int key)
{
    struct memory_change change;
    bool noted = memory_protect_begin(&change, (uintptr_t)address, size, prot, HOOK_CALLER);
    int result = NEXT(pkey_mprotect)(address, size, prot, key);
    if (noted)
        memory_end(&change, result);
    return result;
}
#endif
