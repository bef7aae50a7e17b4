/* A method's object, somewhere on the way to its name, points to its class. */
#include "cli/learn/scope.h"

#include "cli/intern.h"

enum { SCOPE_LOADS = 3, LEAST_METHODS = 6, MOST_METHODS = 24 };

#define LEAST_SHARE 0.9

struct scope_tally {
    unsigned methods, last_method;
};

struct scope_search {
    struct name_path path; /* with the fork that is being tried */
    struct intern paths;
    struct VEC(struct scope_tally) tallies;
    unsigned methods;
};

static void take_chain(void *context, const struct text_chain *chain)
{
    struct scope_search *search = context;
    /* What lies before an object, or in it with no pointer, is a neighbour's. */
    if (search->path.fork && (!chain->load_count || chain->loads[0] < -BEFORE_OBJECT))
        return;
    search->path.scope = *chain;
    uint32_t id = intern_add(&search->paths, &search->path, sizeof search->path);
    if (id == search->tallies.count)
        must(vec_push(&search->tallies, (struct scope_tally){0}));
    struct scope_tally *tally = &search->tallies.items[id];
    tally->methods += tally->last_method != search->methods;
    tally->last_method = search->methods;
}

static void explore_method(struct scope_search *search, struct explorer *explorer, uint64_t origin)
{
    struct name_path *path = &search->path;
    struct held_memory memory = {.target = &explorer->memory->target};
    search->methods++;
    explorer_mark(explorer, SCOPE_LOADS);
    /* The last load leads to the text itself, whose neighbours are there by chance. */
    for (path->fork = 0; path->fork < MAX(path->name.load_count, 1); path->fork++)
        explorer_run(explorer, chain_walk(&memory, &path->name, path->fork, origin), SCOPE_LOADS);
    explorer_free(explorer);
}

void scope_learn(struct name_path *path, struct trial *trial, const struct name_places *places,
                 const struct claims *claims, const struct intern *texts)
{
    struct scope_search search = {.path = *path};
    bool is_explored[CALIBRATION_FUNCTIONS] = {0};
    search.path.has_scope = true;
    vec_each (claim, claims) {
        int number = judge_function_of(trial, claim, texts);
        if (number < 0 || is_explored[number] || search.methods == MOST_METHODS)
            continue;
        const struct calibration_function *function = &trial->calibration.functions[number];
        struct explorer explorer = {&trial->memory, &places->classes[number], strlen(function->class),
                                    take_chain, .context = &search};
        is_explored[number] = true;
        /* The name may be a qualified one already. */
        if (function->has_class && !strstr(intern_key(texts, claim->name, NULL), function->class))
            explore_method(&search, &explorer, claim->origin);
    }
    double least_cost = UINT32_MAX;
    for (uint32_t id = 0; search.methods >= LEAST_METHODS && id < search.tallies.count; id++) {
        const struct name_path *found = intern_key(&search.paths, id, NULL);
        double share = (double)search.tallies.items[id].methods / search.methods;
        double cost = chain_cost(&found->scope) + found->fork / 2.0 + 10 * (1 - share);
        if (share >= LEAST_SHARE && cost < least_cost) {
            *path = *found;
            least_cost = cost;
        }
    }
    intern_free(&search.paths);
    vec_free(&search.tallies);
}
