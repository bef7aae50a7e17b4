/* Size classes in aligned slabs, so that a block finds its header by its address, and a mapping of its
 * own for each large block. Empty slabs go back to the kernel: memory follows live code. */
#include "preload/os/heap.h"

#include "mem.h"
#include "preload/os/sys.h"

enum {
    SLAB_SIZE = SYS_PLACE_ALIGNMENT,
    HEADER_SIZE = 64,
    GRAIN = 16,
    STEPS = 8, /* classes for each doubling of size: at most an eighth is wasted */
    LARGEST_CLASS_SIZE = 32 << 10,
    CLASS_COUNT = 73,
    LARGE_GROWTH = 8,
};

struct slab {
    struct slab *next, *previous; /* among those of its class that have room */
    void *free;                   /* blocks given back, each pointing to the next */
    size_t block_size, mapped;
    size_t asked;         /* of a large block: the rest of it has never been touched */
    uint32_t used, fresh; /* blocks in use; the offset of the first that never was */
    uint32_t class;       /* 0 for a large block */
};

static struct slab *with_room[CLASS_COUNT];

/* Rounds `*size` up to its class. */
static unsigned classify(size_t *size)
{
    size_t grains = (*size + GRAIN - 1) / GRAIN;
    unsigned shift = 0;
    while ((grains - 1) >> shift >= 2 * STEPS)
        shift++;
    size_t steps = ((grains - 1) >> shift) + 1;
    *size = (steps << shift) * GRAIN;
    return shift * STEPS + steps;
}

static struct slab *map_slab(size_t size)
{
    char *memory = sys_map(size);
    if ((uintptr_t)memory % SLAB_SIZE) {
        /* The kernel did not take our address. */
        sys_unmap(memory, size);
        char *wide = sys_map(size + SLAB_SIZE);
        if (!wide)
            return NULL;
        size_t before = align_up((uintptr_t)wide, SLAB_SIZE) - (uintptr_t)wide;
        memory = wide + before;
        if (before)
            sys_unmap(wide, before);
        sys_unmap(memory + size, SLAB_SIZE - before);
    }
    struct slab *slab = (struct slab *)memory;
    if (slab)
        slab->mapped = size;
    return slab;
}

static void link_slab(struct slab *slab)
{
    slab->previous = NULL;
    slab->next = with_room[slab->class];
    if (slab->next)
        slab->next->previous = slab;
    with_room[slab->class] = slab;
}

static void unlink_slab(struct slab *slab)
{
    *(slab->previous ? &slab->previous->next : &with_room[slab->class]) = slab->next;
    if (slab->next)
        slab->next->previous = slab->previous;
}

static bool is_full(const struct slab *slab)
{
    return !slab->free && slab->fresh + slab->block_size > SLAB_SIZE;
}

/* A large block is usually a growing array. Room to grow in place costs nothing until it is used. */
static void *allocate_large(size_t size)
{
    const size_t most_room = 4 << 20;
    size_t room = size < most_room ? (LARGE_GROWTH - 1) * size : most_room;
    struct slab *slab =
        size < SIZE_MAX / 2 ? map_slab(align_up(HEADER_SIZE + size + MIN(room, most_room), SLAB_SIZE)) : NULL;
    if (!slab)
        return NULL;
    slab->block_size = slab->mapped - HEADER_SIZE;
    slab->asked = size;
    return (char *)slab + HEADER_SIZE;
}

static void *allocate_small(size_t size)
{
    unsigned class = classify(&size);
    struct slab *slab = with_room[class];
    if (!slab) {
        slab = map_slab(SLAB_SIZE);
        if (!slab)
            return NULL;
        slab->class = class;
        slab->block_size = size;
        slab->fresh = HEADER_SIZE;
        link_slab(slab);
    }
    void *block = slab->free;
    if (block) {
        slab->free = *(void **)block;
    } else {
        block = (char *)slab + slab->fresh;
        slab->fresh += size;
    }
    slab->used++;
    if (is_full(slab))
        unlink_slab(slab);
    return block;
}

static struct slab *slab_of(void *block)
{
    return (struct slab *)((char *)block - (uintptr_t)block % SLAB_SIZE);
}

void mem_free(void *block)
{
    if (!block)
        return;
    struct slab *slab = slab_of(block);
    if (slab->class) {
        if (is_full(slab))
            link_slab(slab);
        *(void **)block = slab->free;
        slab->free = block;
        /* A class keeps its last slab: each munmap interrupts the host's threads. */
        if (--slab->used || (!slab->next && !slab->previous))
            return;
        unlink_slab(slab);
    }
    sys_unmap(slab, slab->mapped);
}

void *mem_resize(void *block, size_t size)
{
    if (sys_fault && sys_fault(SYS_ALLOCATION))
        return NULL;
    struct slab *slab = block ? slab_of(block) : NULL;
    size_t room = slab ? slab->block_size : 0, had = slab && !slab->class ? slab->asked : room;
    if (slab && size <= room && size > had / 2) {
        slab->asked = MAX(slab->asked, size);
        return block;
    }
    void *moved = size > LARGEST_CLASS_SIZE ? allocate_large(size) : allocate_small(MAX(size, 1));
    if (moved && block) {
        memcpy(moved, block, MIN(size, had));
        mem_free(block);
    }
    return moved;
}

void heap_abandon(void)
{
    memset(with_room, 0, sizeof with_room);
}
