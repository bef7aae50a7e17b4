/* jitspy hints: a hint file to fill in, or one that carries this run's names over to later runs. */
#include "cli/commands/input.h"
#include "cli/output.h"
#include "cli/terminal.h"

#include <inttypes.h>

enum { UNNAMED_ROWS = 20 };

/* A function, and one fingerprint that it had. */
struct pairing {
    uint64_t weight; /* of the samples in this shape of it */
    uint64_t fingerprint;
    uint32_t function;
    uint64_t size;
    const char *spelling; /* its runtime's, which has its file and line too; or NULL */
};

struct pairings {
    struct intern keys;
    struct pairing_list VEC(struct pairing) list;
};

static uint64_t *weigh_routines(const struct profile *profile)
{
    const struct routines *routines = &profile->symbolizer.generated.routines;
    uint64_t *weights = zeroed(routines->count, sizeof *weights);
    vec_each (sample, &profile->samples)
        if (sample->leaf.routine && sample->leaf.routine->entry)
            weights[sample->leaf.routine - routines->items] += sample->weight;
    return weights;
}

static void add_pairing(const struct profile *profile, struct pairings *pairings, struct pairing pairing)
{
    /* One unnamed shape may have several descriptions, and needs one line. */
    bool named = function_is_named(profile_function(profile, pairing.function));
    uint64_t key[] = {pairing.fingerprint, named ? pairing.function : NO_ID};
    uint32_t id = intern_add(&pairings->keys, key, sizeof key);
    if (id < pairings->list.count)
        pairings->list.items[id].weight += pairing.weight;
    else
        must(vec_push(&pairings->list, pairing));
}

/* Code that this run never sampled counts too: it may be hot in the next, or share a hot function's shape. */
static void pair_up(struct profile *profile, struct pairings *pairings)
{
    struct symbolizer *symbolizer = &profile->symbolizer;
    struct routines *routines = &symbolizer->generated.routines;
    uint64_t *weights = weigh_routines(profile);
    for (size_t i = 0; i < routines->count; i++) {
        progress("Taking fingerprints", i, routines->count);
        struct routine *routine = &routines->items[i];
        struct pairing pairing = {weights[i], 0, symbolizer_name(symbolizer, routine),
                                  routine->entry->code.size, NULL};
        const struct profile_function *function = profile_function(profile, pairing.function);
        if (*function->language && !routine->is_hinted)
            pairing.spelling = routine->name;
        if (generated_fingerprint(routine, symbolizer->decoder, &pairing.fingerprint))
            add_pairing(profile, pairings, pairing);
        if (generated_rescan(routine, symbolizer->decoder, &pairing.fingerprint))
            add_pairing(profile, pairings, pairing);
    }
    progress_end();
    free(weights);
}

static int compare_pairings(const void *left, const void *right)
{
    const struct pairing *a = left, *b = right;
    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    return (a->function > b->function) - (a->function < b->function);
}

static uint32_t main_caller(const struct profile *profile, uint32_t function)
{
    uint64_t *weights = zeroed(profile_function_count(profile), sizeof *weights);
    uint32_t best = NO_ID;
    for (uint32_t id = 0; id < intern_count(&profile->stacks); id++) {
        struct call_stack stack = profile_stack(profile, id);
        size_t i = 0;
        while (i < stack.depth && stack_function(profile, stack, i) == function)
            i++;
        if (i == 0 || i == stack.depth)
            continue;
        uint32_t caller = stack_function(profile, stack, i);
        weights[caller] += profile->stack_amounts[id].weight;
        if (best == NO_ID || weights[caller] > weights[best])
            best = caller;
    }
    free(weights);
    return best;
}

static size_t put_unnamed(FILE *out, const struct profile *profile, const struct pairing_list *list,
                          size_t limit)
{
    size_t count = 0;
    vec_each (pairing, list) {
        const struct profile_function *function = profile_function(profile, pairing->function);
        if (function_is_named(function) || !pairing->weight || (limit && count == limit))
            continue;
        if (!count++)
            fputs("\n# The hottest unnamed functions. Write a name behind each '='; empty ones are skipped.\n"
                  "# 'jitspy annotate' with a fingerprint shows its code.\n",
                  out);
        const char *description = function->name + strcspn(function->name, " ");
        fprintf(out, "\n# %.2f%%, %" PRIu64 " bytes%s", percent_of(pairing->weight, profile->weight),
                pairing->size, description);
        uint32_t caller = main_caller(profile, pairing->function);
        if (caller != NO_ID)
            fprintf(out, ", called by %s", profile_function(profile, caller)->name);
        fprintf(out, "\njit_%0*" PRIx64 " = \n", FINGERPRINT_DIGITS, pairing->fingerprint);
    }
    return count;
}

/* Hottest last: of several names for one fingerprint the last is shown, marked as uncertain. */
static size_t put_named(FILE *out, const struct profile *profile, const struct pairing_list *list)
{
    size_t count = 0;
    for (size_t i = list->count; i--;) {
        const struct pairing *pairing = &list->items[i];
        const struct profile_function *function = profile_function(profile, pairing->function);
        if (!function_is_named(function))
            continue;
        if (!count++)
            fputs("\n# Functions that have names, the hottest last. These lines name them in runs that have "
                  "none.\n",
                  out);
        char *name = clean_text(pairing->spelling ?: function->name);
        fprintf(out, "jit_%0*" PRIx64 " = %s\n", FINGERPRINT_DIGITS, pairing->fingerprint, name);
        free(name);
    }
    return count;
}

static int run(int argc, char **argv)
{
    struct input input = {.request.with_code = true};
    const char *path = NULL;
    unsigned limit = UNNAMED_ROWS;
    const struct option_row options[] = {
        {'o', "output", OPTION_TEXT, &path, "FILE", "a new or empty file for the hints (standard output)"},
        INPUT_OPTIONS(input),
        {'n', "limit", OPTION_COUNT, &limit, "COUNT",
         "how many unnamed functions to list, or 0 for all (20)"},
        {0},
    };
    options_parse(&hints_command, options, argc, argv);
    if (output_would_replace(path))
        fail("%s is not empty, and any names in it would be lost. To go on with them, pass it as --hints and "
             "write to another file; to start over, remove it",
             path);
    struct profile profile;
    input_load(&input, &profile);
    struct pairings pairings = {0};
    pair_up(&profile, &pairings);
    vec_sort(&pairings.list, compare_pairings);

    FILE *out = output_create(path);
    fprintf(out, HINT_FILE_TITLE "%s\n", profile.recording.command);
    size_t count = put_unnamed(out, &profile, &pairings.list, limit);
    count += put_named(out, &profile, &pairings.list);
    output_finish(out, path);
    if (!count)
        say("%s has no generated code to give hints for", profile.recording.path);
    vec_free(&pairings.list);
    intern_free(&pairings.keys);
    input_close(&input, &profile);
    return 0;
}

const struct command hints_command = {
    .name = "hints",
    .summary = "Print a hint file that names generated functions",
    .details = "It lists the hottest unnamed functions for you to name, and the fingerprints of those that\n"
               "have names. Pass the file to --hints, or to the library as JITSPY_HINTS.\n",
    .examples = "  jitspy hints -o names.hints && $EDITOR names.hints\n"
                "  jitspy report --hints names.hints\n",
    .run = run,
};
