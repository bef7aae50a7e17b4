/* The right field makes each function end where the scanner says that code does, or where the next record's
 * begins. */
#include "cli/learn/extent.h"

#include "cli/terminal.h"

enum {
    EXTENT_REACH = 96,
    MOST_SHIFT = 4,
    MOST_ALIGNMENT = 16,
    PADDING = 32, /* between an end and the next edge */
    LEAST_EXAMPLES = 16,
    MOST_EXAMPLES = 256,
};

/* Of the examples, those that must fit. The rest may be code that the scanner has merged, or garbage. */
#define LEAST_FIT 0.6
#define ALIGNED_SHARE 0.97

struct extent_search {
    struct held_memory memory;
    struct claims examples;
    struct VEC(uint64_t) edges; /* in order */
    struct name_path best;
    double best_fit;
};

/* 1 for an end at an edge, and down to half of that within the padding. */
static double fit_of(const struct extent_search *search, uint64_t start, uint64_t size)
{
    double fit = 0;
    uint64_t end = start + size;
    for (size_t i = vec_first_from(&search->edges, MAX(end - PADDING, start + size / 2 + 1));
         size && i < search->edges.count && search->edges.items[i] <= end + PADDING; i++) {
        uint64_t edge = search->edges.items[i];
        fit = MAX(fit, 1 - (double)(MAX(edge, end) - MIN(edge, end)) / (2 * PADDING));
    }
    return fit;
}

static void try_extent(struct extent_search *search, struct name_path path)
{
    double fit = 0;
    struct hashmap sizes = {0};
    vec_each (claim, &search->examples) {
        uint64_t size = path_extent(&search->memory, &path, claim->record, claim->range.start);
        fit += fit_of(search, claim->range.start, size) / (double)search->examples.count;
        must_have(hashmap_add(&sizes, size));
    }
    /* Where edges are dense, a constant would fit too. Of two fields that fit, the nearer is the record's. */
    fit -= abs(path.extent_at) / (100.0 * EXTENT_REACH);
    if (sizes.count >= LEAST_EXAMPLES / 2 && fit > search->best_fit) {
        search->best = path;
        search->best_fit = fit;
    }
    hashmap_free(&sizes);
}

static void try_extents(struct extent_search *search, struct name_path path)
{
    for (path.extent_at = -EXTENT_REACH; path.extent_at <= EXTENT_REACH; path.extent_at += sizeof(uint32_t)) {
        for (path.extent = EXTENT_SIZE; path.extent <= EXTENT_HEADER_SIZE; path.extent++) {
            bool is_possible =
                path.extent == EXTENT_HEADER_SIZE ? path.extent_at < 0 : path.anchor != ANCHOR_CODE;
            int shifts = !is_possible ? 0 : path.extent == EXTENT_END ? 1 : MOST_SHIFT + 1;
            for (path.extent_shift = 0; path.extent_shift < shifts; path.extent_shift++)
                try_extent(search, path);
        }
    }
}

static int32_t alignment_of(const struct claims *examples)
{
    int32_t alignment = examples->count < LEAST_EXAMPLES ? 1 : MOST_ALIGNMENT;
    for (; alignment > 1; alignment /= 2) {
        size_t aligned = 0;
        vec_each (claim, examples)
            aligned += claim->range.start % alignment == 0;
        if ((double)aligned >= ALIGNED_SHARE * (double)examples->count)
            break;
    }
    return alignment;
}

bool extent_learn(struct name_path *path, struct trial *trial, const struct claims *claims,
                  const struct intern *texts)
{
    struct extent_search search = {.memory.target = &trial->memory.target, .best_fit = LEAST_FIT};
    rangemap_each (entry, &trial->pieces, ALL_ADDRESSES)
        must(vec_push(&search.edges, entry->range.end));
    vec_each (claim, claims) {
        must(vec_push(&search.edges, claim->range.start));
        if (search.examples.count < MOST_EXAMPLES && judge_function_of(trial, claim, texts) >= 0)
            must(vec_push(&search.examples, *claim));
    }
    vec_sort(&search.edges, compare_leading_u64);
    path->alignment = alignment_of(&search.examples);
    if (search.examples.count >= LEAST_EXAMPLES)
        try_extents(&search, *path);
    if (search.best.extent != EXTENT_NONE)
        *path = search.best;
    vec_free(&search.edges);
    vec_free(&search.examples);
    return path->extent != EXTENT_NONE;
}
