/* Size classes in aligned slabs, so that a block finds its header by its address, and a mapping of its
 * own for each large block. Empty slabs go back to the kernel: memory follows live code. */
#include "preload/heap.h"

#include "mem.h"
#include "os/sys.h"

enum {
    SLAB_SIZE = SYS_PLACE_ALIGNMENT,
    HEADER_SIZE = 64,
    GRAIN = 16,
    /* Larger blocks are short-lived, and each class keeps the pages of its busiest moment. So from here on
     * there are only two classes for each doubling of size. */
    FINE_CLASSES = 16,
    LARGEST_CLASS_SIZE = 32 << 10,
    CLASS_COUNT = 31,
    LARGE_GROWTH = 8,
    MOST_SPARES = 12, /* a scan of large code has ten arrays */
};

struct slab {
    struct slab *next, *previous; /* among those of its class that have room */
    void *free;                   /* blocks given back, each pointing to the next */
    size_t block_size, mapped;
    size_t asked;         /* of a large block: the rest of it holds nothing */
    uint32_t used, fresh; /* blocks in use; the offset of the first that never was */
    uint32_t class;       /* 0 for a large block */
};

static struct slab *with_room[CLASS_COUNT];

/* Large blocks that were freed since the last heap_trim. Touching new pages costs more than scanning them. */
static struct slab *spares[MOST_SPARES];

/* Rounds `*size` up to its class. */
static unsigned classify(size_t *size)
{
    size_t grains = (*size + GRAIN - 1) / GRAIN;
    if (grains <= FINE_CLASSES) {
        *size = grains * GRAIN;
        return grains;
    }
    unsigned shift = 62 - __builtin_clzll(grains - 1), steps = ((grains - 1) >> shift) + 1; /* 3 or 4 */
    *size = ((size_t)steps << shift) * GRAIN;
    return FINE_CLASSES + 2 * (shift - 3) + steps - 2;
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

/* The spare block that was last asked for the nearest size, if that is within a factor of four. */
static struct slab *take_spare(size_t size)
{
    struct slab **best = NULL;
    size_t least = SIZE_MAX;
    for (struct slab **spare = spares; spare < spares + MOST_SPARES; spare++) {
        if (!*spare || (*spare)->block_size < size)
            continue;
        size_t larger = MAX((*spare)->asked, size), smaller = MIN((*spare)->asked, size);
        if (larger / 4 <= smaller && larger - smaller < least) {
            least = larger - smaller;
            best = spare;
        }
    }
    struct slab *slab = best ? *best : NULL;
    if (best)
        *best = NULL;
    return slab;
}

static void free_large(struct slab *slab)
{
    const size_t largest_spare = 2 << 20;
    for (struct slab **spare = spares; spare < spares + MOST_SPARES; spare++) {
        if (!*spare && slab->asked <= largest_spare) {
            *spare = slab;
            return;
        }
    }
    sys_unmap(slab, slab->mapped);
}

/* A large block is usually a growing array. Room to grow in place costs nothing until it is used. */
static void *allocate_large(size_t size)
{
    const size_t most_room = 4 << 20;
    size_t room = size < most_room ? (LARGE_GROWTH - 1) * size : most_room;
    struct slab *slab = take_spare(size);
    if (!slab && size < SIZE_MAX / 2)
        slab = map_slab(align_up(HEADER_SIZE + size + MIN(room, most_room), SLAB_SIZE));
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
    if (!slab->class) {
        free_large(slab);
        return;
    }
    if (is_full(slab))
        link_slab(slab);
    *(void **)block = slab->free;
    slab->free = block;
    /* A class keeps its last slab: each munmap interrupts the host's threads. */
    if (--slab->used || (!slab->next && !slab->previous))
        return;
    unlink_slab(slab);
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

void heap_trim(void)
{
    for (struct slab **spare = spares; spare < spares + MOST_SPARES; *spare++ = NULL)
        if (*spare)
            sys_unmap(*spare, (*spare)->mapped);
}

void heap_abandon(void)
{
    memset(spares, 0, sizeof spares);
    memset(with_room, 0, sizeof with_room);
}
