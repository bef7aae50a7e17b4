/* Paths are taken greedily. Each must name code that those before it do not, so that one which works only by
 * the calibration program's accidents has little chance. */
#include "cli/learn/learner.h"

#include "cli/learn/extent.h"
#include "cli/learn/scope.h"
#include "cli/learn/search.h"
#include "cli/terminal.h"

/* All in functions, as `covered` is. */
#define LEAST_GAIN 3.0
#define PRICE_OF_A_LOAD 2.0
#define PRICE_OF_AN_ERROR 20.0
#define WORTH_OF_AN_EXTENT 6.0
/* For a path that names all the runtime's other code: that is more like a real program than ours is. */
#define WORTH_OF_OTHERS 8.0
/* Below this share of the calibration's code, the search goes on to offsets. */
#define ENOUGH 0.9

struct choice {
    struct learned learned;
    struct claims claims; /* of its paths */
    struct accuracy accuracy;
};

static void append_claims(struct claims *out, const struct record_finder *finder, uint32_t path)
{
    vec_each (claim, &finder->claims)
        if (claim->path == path)
            must(vec_push(out, *claim));
}

/* Gives each of the paths from `first` on its alignment, and a copy with an extent if there is one. */
static void refine(struct trial *trial, struct name_paths *paths, size_t first)
{
    struct record_finder finder;
    size_t count = paths->count - first;
    if (!count)
        return;
    judge_find(&finder, trial, paths->items + first, count);
    for (size_t i = 0; i < count; i++) {
        struct claims claims = {0};
        struct name_path path = paths->items[first + i];
        append_claims(&claims, &finder, i);
        if (extent_learn(&path, trial, &claims, &finder.texts))
            must(vec_push(paths, path));
        paths->items[first + i].alignment = path.alignment;
        vec_free(&claims);
    }
    finder_free(&finder);
}

/* Mistakes that another path vetoes here would show wherever that one finds nothing. */
static bool is_sound(const struct trial *trial, const struct record_finder *finder, uint32_t index)
{
    /* A small number that equals a function's start says too little. */
    if (finder->paths[index].anchor == ANCHOR_OFFSET && finder->paths[index].extent == EXTENT_NONE)
        return false;
    struct claims claims = {0};
    append_claims(&claims, finder, index);
    struct accuracy alone = judge_claims(trial, &claims, &finder->texts);
    vec_free(&claims);
    return alone.right && accuracy_is_enough(alone);
}

/* Returns whether any path was worth adding. */
static bool add_best(struct choice *choice, const struct trial *trial, const struct record_finder *finder,
                     bool *is_eligible)
{
    struct choice best = {0};
    uint32_t best_index = 0;
    double best_worth = 0;
    for (uint32_t i = 0; i < finder->path_count; i++) {
        const struct name_path *path = &finder->paths[i];
        struct choice next = {.learned = choice->learned};
        if (!is_eligible[i])
            continue;
        must(vec_append(&next.claims, choice->claims.items, choice->claims.count));
        append_claims(&next.claims, finder, i);
        next.accuracy = judge_claims(trial, &next.claims, &finder->texts);
        next.learned.paths[next.learned.path_count++] = *path;
        double gain = next.accuracy.covered - choice->accuracy.covered -
                      PRICE_OF_AN_ERROR * ((double)next.accuracy.wrong - choice->accuracy.wrong);
        double worth = gain - PRICE_OF_A_LOAD * path_cost(path) +
                       (path->extent == EXTENT_NONE ? 0 : WORTH_OF_AN_EXTENT) +
                       WORTH_OF_OTHERS * MIN(1.0, (double)next.accuracy.others / (double)trial->pieces.count);
        /* The longer a path, the more it must bring. */
        bool is_best = gain >= LEAST_GAIN * MAX(path_cost(path), 1.0) &&
                       (!best.learned.path_count || worth > best_worth);
        vec_free(is_best ? &best.claims : &next.claims);
        if (is_best) {
            best = next;
            best_index = i;
            best_worth = worth;
        }
    }
    if (!best.learned.path_count)
        return false;
    vec_free(&choice->claims);
    *choice = best;
    is_eligible[best_index] = false;
    return true;
}

static bool starts_alike(const struct name_path *a, const struct name_path *b)
{
    return a->anchor == b->anchor && a->delta == b->delta && a->back == b->back &&
           a->name.loads[0] == b->name.loads[0];
}

/* A shorter path by another field adds nothing here. In a real program it may reach code that the others
 * miss, and it vetoes their mistakes. */
static void add_second_opinion(struct choice *choice, struct trial *trial, const struct record_finder *finder)
{
    struct learned *learned = &choice->learned, best = *learned;
    double least_cost = path_cost(&learned->paths[0]);
    for (uint32_t i = 0; i < finder->path_count; i++) {
        const struct name_path *path = &finder->paths[i];
        bool is_fit = path->extent == learned->paths[0].extent && path_cost(path) < least_cost;
        for (size_t j = 0; j < learned->path_count; j++)
            is_fit &= !starts_alike(path, &learned->paths[j]);
        if (!is_fit)
            continue;
        struct claims claims = {0};
        append_claims(&claims, finder, i);
        struct accuracy alone = judge_claims(trial, &claims, &finder->texts);
        must(vec_append(&claims, choice->claims.items, choice->claims.count));
        if (!alone.wrong && 2 * alone.right > alone.compiled &&
            judge_claims(trial, &claims, &finder->texts).covered > choice->accuracy.covered - LEAST_GAIN) {
            best = *learned;
            best.paths[best.path_count++] = *path;
            least_cost = path_cost(path);
        }
        vec_free(&claims);
    }
    *learned = best;
}

static struct choice choose(struct trial *trial, const struct name_paths *paths)
{
    struct choice choice = {.learned = trial->memory.runtime};
    struct record_finder finder;
    judge_find(&finder, trial, paths->items, paths->count);
    bool *is_eligible = zeroed(paths->count, sizeof *is_eligible);
    for (uint32_t i = 0; i < paths->count; i++)
        is_eligible[i] = is_sound(trial, &finder, i);
    while (choice.learned.path_count + 1 < LEARNED_PATH_LIMIT &&
           add_best(&choice, trial, &finder, is_eligible))
        continue;
    free(is_eligible);
    if (choice.learned.path_count)
        add_second_opinion(&choice, trial, &finder);
    finder_free(&finder);
    vec_free(&choice.claims);
    return choice;
}

static void add_scopes(struct trial *trial, const struct name_places *places, struct choice *choice)
{
    struct learned scoped = choice->learned;
    struct record_finder finder;
    judge_find(&finder, trial, choice->learned.paths, choice->learned.path_count);
    for (size_t i = 0; i < scoped.path_count; i++) {
        struct claims claims = {0};
        append_claims(&claims, &finder, i);
        scope_learn(&scoped.paths[i], trial, places, &claims, &finder.texts);
        vec_free(&claims);
    }
    finder_free(&finder);
    if (learner_test(trial, &scoped).wrong <= choice->accuracy.wrong)
        choice->learned = scoped;
}

struct learned learner_learn(struct trial *trial)
{
    struct name_places *places = zeroed(1, sizeof *places);
    struct name_paths paths = {0};
    struct choice choice = {0};
    memory_copy_index(&trial->memory);
    name_places_find(places, trial);
    for (int by_offset = 0; by_offset < 2 && choice.accuracy.covered <= ENOUGH * choice.accuracy.compiled;
         by_offset++) {
        size_t first = paths.count;
        search_paths(trial, places, by_offset, &paths);
        refine(trial, &paths, first);
        if (paths.count > first)
            choice = choose(trial, &paths);
    }
    if (choice.learned.path_count)
        add_scopes(trial, places, &choice);
    name_places_free(places);
    free(places);
    vec_free(&paths);
    return choice.learned;
}

struct accuracy learner_test(struct trial *trial, const struct learned *learned)
{
    struct record_finder finder;
    judge_find(&finder, trial, learned->paths, learned->path_count);
    struct accuracy accuracy = judge_claims(trial, &finder.claims, &finder.texts);
    finder_free(&finder);
    return accuracy;
}
