/* Explores from every word that could be about the code around a constant, for a sample of the functions,
 * and counts in how many of them each path turns up. */
#include "cli/learn/search.h"

#include "capture/learned/finder.h"
#include "cli/intern.h"

enum {
    SEARCHED_FUNCTIONS = 48,
    SEEDS_PER_FUNCTION = 4,
    LEAST_FUNCTIONS = 4, /* that a path must work for */
    PATHS_PER_SEED = 6,
    MOST_PATHS = 96,
    HEADER_REACH = 64, /* a record may point this far before its code, or into it */
    BLOCK_REACH = 384, /* a block's start, before the constant */
    MOST_ANCHORS = 256,
    MOST_OFFSET_ANCHORS = 2048,
    MOST_STEPS_BACK = 24,
    MOST_PROPOSALS = 1 << 21,
};

struct proposal {
    uint32_t functions, seeds;
    uint32_t last_function, last_seed; /* plus 1 */
    bool is_taken;
};

struct path_ids VEC(uint32_t);

struct search {
    struct trial *trial;
    struct explorer explorer;
    struct pointers offsets; /* each as the address that it stands for */
    struct intern paths;
    struct VEC(struct proposal) proposals; /* for each of `paths` */
    struct VEC(struct path_ids) by_seed;
    uint32_t function;
    struct name_path path; /* up to its chain */
    int32_t other_delta;   /* if not 0, a second reading of the anchor */
};

double path_cost(const struct name_path *path)
{
    /* A step back takes a second round through memory, and an offset has many lookalikes. */
    const double step_back = 2, offset = 0.5, delta = 0.05;
    return chain_cost(&path->name) +
           (path->has_back ? step_back + abs(path->back) / (double)FIELD_REACH : 0) +
           (path->anchor == ANCHOR_OFFSET ? offset : 0) + (path->delta ? delta : 0);
}

static void propose(struct search *search, const struct name_path *path)
{
    uint32_t id = search->proposals.count < MOST_PROPOSALS ? intern_add(&search->paths, path, sizeof *path)
                                                           : intern_find(&search->paths, path, sizeof *path);
    if (id == search->proposals.count)
        must(vec_push(&search->proposals, (struct proposal){0}));
    if (id == NO_ID || search->proposals.items[id].last_seed == search->by_seed.count)
        return;
    struct proposal *proposal = &search->proposals.items[id];
    proposal->functions += proposal->last_function != search->function + 1;
    proposal->seeds++;
    proposal->last_function = search->function + 1;
    proposal->last_seed = search->by_seed.count;
    must(vec_push(&search->by_seed.items[search->by_seed.count - 1], id));
}

static void take_chain(void *context, const struct text_chain *chain)
{
    struct search *search = context;
    struct name_path path = search->path;
    path.name = *chain;
    propose(search, &path);
    path.delta = search->other_delta;
    propose(search, &path);
}

static void explore_back(struct search *search, uint64_t record)
{
    const struct pointers *all = &search->trial->memory.pointers;
    size_t last = vec_first_from(all, record + 1);
    search->path.has_back = true;
    for (size_t i = last;
         i-- > last - MIN(last, MOST_STEPS_BACK) && all->items[i].value + FIELD_REACH >= record;) {
        search->path.back = (int32_t)(all->items[i].value - record);
        explorer_run(&search->explorer, all->items[i].holder, LEARNED_LOAD_LIMIT - 2);
    }
}

/* The anchors that stand for an address in `window`, the last first. */
static void explore_anchors(struct search *search, const struct site *site, enum anchor anchor,
                            struct range window)
{
    const struct pointers *all = anchor == ANCHOR_OFFSET ? &search->offsets : &search->trial->memory.pointers;
    size_t last = vec_first_from(all, window.end);
    size_t first = last - MIN(last, anchor == ANCHOR_OFFSET ? MOST_OFFSET_ANCHORS : MOST_ANCHORS);
    for (size_t i = last; i-- > first && all->items[i].value >= window.start;) {
        int64_t delta = (int64_t)(all->items[i].value - site->entry);
        search->other_delta = llabs(delta) <= HEADER_REACH && anchor == ANCHOR_POINTER ? (int32_t)delta : 0;
        search->path = (struct name_path){anchor, MIN(search->other_delta, 0), .alignment = 1};
        explorer_run(&search->explorer, all->items[i].holder, LEARNED_LOAD_LIMIT);
        if (anchor == ANCHOR_POINTER && llabs(delta) <= HEADER_REACH)
            explore_back(search, all->items[i].holder);
    }
}

static void explore_seed(struct search *search, const struct site *site)
{
    must(vec_push(&search->by_seed, (struct path_ids){0}));
    struct range block = {site->address - BLOCK_REACH, site->address};
    if (search->offsets.count) {
        explore_anchors(search, site, ANCHOR_OFFSET, block);
        return;
    }
    struct range header = {site->entry - HEADER_REACH, site->entry + HEADER_REACH + 1};
    explore_anchors(search, site, ANCHOR_POINTER, header);
    if (site->address >= header.end)
        explore_anchors(search, site, ANCHOR_POINTER,
                        (struct range){MAX(block.start, header.end), block.end});
    search->path = (struct name_path){ANCHOR_CODE, .alignment = 1};
    search->other_delta = 0;
    search->explorer.starts_in_code = true;
    explorer_run(&search->explorer, site->entry, LEARNED_LOAD_LIMIT);
    search->explorer.starts_in_code = false;
}

/* Its seeds are the first site in each stretch of its code. */
static void explore_function(struct search *search, const struct name_places *places)
{
    const struct trial *trial = search->trial;
    search->explorer = (struct explorer){&search->trial->memory, &places->names[search->function],
                                         strlen(trial->calibration.functions[search->function].name),
                                         take_chain, .context = search};
    explorer_mark(&search->explorer, LEARNED_LOAD_LIMIT);
    size_t last_seed = search->by_seed.count + SEEDS_PER_FUNCTION;
    for (size_t i = 0; i < trial->sites.count && search->by_seed.count < last_seed; i++) {
        const struct site *site = &trial->sites.items[i];
        if (site->function == search->function &&
            (!i || site[-1].function != site->function || site[-1].entry != site->entry))
            explore_seed(search, site);
    }
    explorer_free(&search->explorer);
}

static void index_offsets(struct search *search)
{
    const struct trial *trial = search->trial;
    struct record_finder finder = {0};
    rangemap_each (entry, &trial->pieces, ALL_ADDRESSES)
        finder_add_code(&finder, entry->range);
    struct range area = finder_offset_area(&finder);
    finder_free(&finder);
    vec_each (run, &trial->memory.runs) {
        uint32_t offset;
        for (size_t at = 0; run->may_have_records && at + sizeof offset <= run->code.size;
             at += sizeof offset) {
            memcpy(&offset, run->code.bytes + at, sizeof offset);
            if (!offset || offset >= range_size(area))
                continue;
            size_t next = vec_first_from(&trial->sites, area.start + offset);
            if (next < trial->sites.count &&
                trial->sites.items[next].address - BLOCK_REACH <= area.start + offset)
                must(vec_push(&search->offsets,
                              (struct pointer){area.start + offset, run->code.address + at}));
        }
    }
    pointers_sort(&search->offsets);
}

static const struct name_path *path_of(const struct search *search, uint32_t id)
{
    return intern_key(&search->paths, id, NULL);
}

/* A load more must bring a tenth more seeds. */
static double merit(const struct search *search, uint32_t id)
{
    return search->proposals.items[id].seeds * (1 - path_cost(path_of(search, id)) / 10);
}

/* The seed's path with the most merit below `ceiling`, or NO_ID. */
static uint32_t next_best(const struct search *search, const struct path_ids *seed, double ceiling)
{
    uint32_t best = NO_ID;
    vec_each (id, seed)
        if (search->proposals.items[*id].functions >= LEAST_FUNCTIONS && merit(search, *id) < ceiling &&
            (best == NO_ID || merit(search, *id) > merit(search, best)))
            best = *id;
    return best;
}

static void take(struct search *search, uint32_t id, struct name_paths *paths)
{
    if (!search->proposals.items[id].is_taken)
        must(vec_push(paths, *path_of(search, id)));
    search->proposals.items[id].is_taken = true;
}

/* Of those that work for half of the functions, the cheapest few, even if longer ones reach more code. */
static void take_cheapest(struct search *search, struct name_paths *paths)
{
    for (int rank = 0; rank < PATHS_PER_SEED; rank++) {
        uint32_t best = NO_ID;
        for (uint32_t id = 0; id < search->proposals.count; id++) {
            const struct proposal *proposal = &search->proposals.items[id];
            if (!proposal->is_taken && 2 * proposal->functions >= SEARCHED_FUNCTIONS &&
                (best == NO_ID || path_cost(path_of(search, id)) < path_cost(path_of(search, best))))
                best = id;
        }
        if (best != NO_ID)
            take(search, best, paths);
    }
}

/* Each seed picks its best, so that the many spellings of one path do not crowd out another kind of code's.
 */
static void take_best(struct search *search, struct name_paths *paths)
{
    double *ceilings = zeroed(search->by_seed.count, sizeof *ceilings);
    size_t limit = paths->count + MOST_PATHS;
    for (int rank = 0; rank < PATHS_PER_SEED; rank++) {
        for (size_t seed = 0; seed < search->by_seed.count && paths->count < limit; seed++) {
            uint32_t id = next_best(search, &search->by_seed.items[seed], rank ? ceilings[seed] : UINT32_MAX);
            if (id == NO_ID)
                continue;
            ceilings[seed] = merit(search, id);
            take(search, id, paths);
        }
    }
    free(ceilings);
}

void search_paths(struct trial *trial, const struct name_places *places, bool by_offset,
                  struct name_paths *paths)
{
    struct search search = {.trial = trial};
    if (by_offset)
        index_offsets(&search);
    for (; search.function < SEARCHED_FUNCTIONS && (!by_offset || search.offsets.count); search.function++) {
        progress("Searching for paths", search.function, SEARCHED_FUNCTIONS);
        explore_function(&search, places);
    }
    progress_end();
    take_cheapest(&search, paths);
    take_best(&search, paths);
    vec_each (seed, &search.by_seed)
        vec_free(seed);
    vec_free(&search.by_seed);
    vec_free(&search.proposals);
    vec_free(&search.offsets);
    intern_free(&search.paths);
}
