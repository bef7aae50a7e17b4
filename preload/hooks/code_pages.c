/* A bit for each page, in leaves that are mapped when first needed and never freed. */
#include "preload/hooks/code_pages.h"

#include "preload/os/sys.h"

enum {
    PAGE_BITS = 12,
    LEAF_PAGES = 1 << 20, /* 4 GiB */
    LEAF_COUNT = 1 << 16, /* 48 bits of address; code beyond is found through /proc/self/maps */
    LEAF_SIZE = LEAF_PAGES / 8,
};

typedef _Atomic uint64_t word;

atomic_bool code_pages_exist;
static void *_Atomic root; /* LEAF_COUNT pointers */

static struct range pages_of(struct range range)
{
    uint64_t limit = (uint64_t)LEAF_COUNT * LEAF_PAGES;
    uint64_t end = range.end > range.start ? ((range.end - 1) >> PAGE_BITS) + 1 : 0;
    return (struct range){range.start >> PAGE_BITS, MIN(end, limit)};
}

static inline word *leaf_at(size_t index, bool create)
{
    void *_Atomic *leaves = create ? sys_map_once(&root, LEAF_COUNT * sizeof *leaves) : (void *)root;
    return !leaves ? NULL : create ? sys_map_once(&leaves[index], LEAF_SIZE) : (void *)leaves[index];
}

/* Takes the next word of bits off the front of `pages`. Returns NULL at the end. */
static inline word *next_word(struct range *pages, bool create, uint64_t *mask)
{
    while (pages->start < pages->end) {
        uint64_t page = pages->start;
        word *leaf = leaf_at(page / LEAF_PAGES, create);
        if (!leaf) {
            pages->start = align_up(page + 1, LEAF_PAGES);
            continue;
        }
        pages->start = MIN(align_up(page + 1, 64), pages->end);
        *mask = (UINT64_MAX >> (64 - (pages->start - page))) << (page % 64);
        return &leaf[page % LEAF_PAGES / 64];
    }
    return NULL;
}

void code_pages_add(struct range range)
{
    struct range pages = pages_of(range);
    uint64_t mask;
    code_pages_exist = true;
    for (word *bits; (bits = next_word(&pages, true, &mask));)
        if ((*bits & mask) != mask)
            *bits |= mask;
}

void code_pages_remove(struct range range)
{
    struct range pages = pages_of(range);
    uint64_t mask;
    for (word *bits; (bits = next_word(&pages, false, &mask));)
        if (*bits & mask)
            *bits &= ~mask;
}

struct range code_pages_within(struct range range)
{
    struct range pages = pages_of(range), found = {0, 0};
    uint64_t mask;
    for (word *bits; (bits = next_word(&pages, false, &mask));) {
        uint64_t set = *bits & mask, base = align_down(pages.start - 1, 64);
        if (!set)
            continue;
        if (!found.end)
            found.start = (base + __builtin_ctzll(set)) << PAGE_BITS;
        found.end = (base + 64 - __builtin_clzll(set)) << PAGE_BITS;
    }
    return found;
}
