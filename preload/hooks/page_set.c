/* A bit for each page, in leaves that are mapped when first needed and never freed. */
#include "preload/hooks/page_set.h"

#include "os/sys.h"

enum {
    PAGE_BITS = 12,
    LEAF_PAGES = 1 << 20, /* 4 GiB */
    LEAF_COUNT = 1 << 16, /* 48 bits of address; code beyond is found through /proc/self/maps */
    LEAF_SIZE = LEAF_PAGES / 8,
};

typedef _Atomic uint64_t word;

static struct range pages_of(struct range range)
{
    uint64_t limit = (uint64_t)LEAF_COUNT * LEAF_PAGES;
    uint64_t end = range.end > range.start ? ((range.end - 1) >> PAGE_BITS) + 1 : 0;
    return (struct range){range.start >> PAGE_BITS, MIN(end, limit)};
}

static inline word *leaf_at(struct page_set *set, size_t index, bool create)
{
    void *_Atomic *leaves =
        create ? sys_map_once(&set->root, LEAF_COUNT * sizeof *leaves) : (void *)set->root;
    return !leaves ? NULL : create ? sys_map_once(&leaves[index], LEAF_SIZE) : (void *)leaves[index];
}

/* Takes the next word of bits off the front of `pages`. Returns NULL at the end. */
static inline word *next_word(struct page_set *set, struct range *pages, bool create, uint64_t *mask)
{
    while (pages->start < pages->end) {
        uint64_t page = pages->start;
        word *leaf = leaf_at(set, page / LEAF_PAGES, create);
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

void page_set_add(struct page_set *set, struct range range)
{
    struct range pages = pages_of(range);
    uint64_t mask;
    for (word *bits; (bits = next_word(set, &pages, true, &mask));)
        if ((*bits & mask) != mask)
            *bits |= mask;
}

void page_set_remove(struct page_set *set, struct range range)
{
    struct range pages = pages_of(range);
    uint64_t mask;
    for (word *bits; (bits = next_word(set, &pages, false, &mask));)
        if (*bits & mask)
            *bits &= ~mask;
}

struct range page_set_within(struct page_set *set, struct range range)
{
    struct range pages = pages_of(range), found = {0, 0};
    uint64_t mask;
    for (word *bits; (bits = next_word(set, &pages, false, &mask));) {
        uint64_t in = *bits & mask, base = align_down(pages.start - 1, 64);
        if (!in)
            continue;
        if (!found.end)
            found.start = (base + __builtin_ctzll(in)) << PAGE_BITS;
        found.end = (base + 64 - __builtin_clzll(in)) << PAGE_BITS;
    }
    return found;
}

/* The bits of `page` and of those above it in its word. */
static uint64_t bits_from(struct page_set *set, uint64_t page)
{
    const word *leaf = page / LEAF_PAGES < LEAF_COUNT ? leaf_at(set, page / LEAF_PAGES, false) : NULL;
    return leaf ? leaf[page % LEAF_PAGES / 64] >> (page % 64) : 0;
}

bool page_set_next_gap(struct page_set *set, struct range *rest, uint64_t enough, struct range *gap)
{
    uint64_t page = rest->start >> PAGE_BITS, end = rest->end >> PAGE_BITS;
    for (uint64_t bits; page < end && ((bits = bits_from(set, page)) & 1);)
        page += ~bits ? __builtin_ctzll(~bits) : 64;
    uint64_t first = MIN(page, end);
    for (uint64_t bits;
         page < end && (page - first) << PAGE_BITS <= enough && !((bits = bits_from(set, page)) & 1);)
        page += bits ? (uint64_t)__builtin_ctzll(bits) : 64 - page % 64;
    *gap = (struct range){first << PAGE_BITS, MIN(page, end) << PAGE_BITS};
    rest->start = gap->end;
    return gap->start < gap->end;
}
