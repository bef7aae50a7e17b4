/* Pairs the functions of two profiles, and chooses which groups of them to judge. */
#include "cli/diff/comparison.h"

#include "cli/terminal.h"

#include <ctype.h>

/* A function must add this share of the program's time to count: compilers and collectors vary by less. */
#define LEAST_GAIN 0.02

/* A loss of this many standard deviations is time that went somewhere else. */
#define LOSS_SIGMAS 2.5

/* Callers are judged beside their callees, so each gets a smaller chance of a false alarm. */
#define CALLER_STRICTNESS 5.0

/* As ":12" or ":12:5" at the end of a word. */
static size_t position_length(const char *text)
{
    const char *at = text;
    while (at[0] == ':' && isdigit((uint8_t)at[1]))
        at += 1 + strspn(at + 1, "0123456789");
    return strchr(" )]", *at) ? at - text : 0;
}

char *lasting_name(const char *name)
{
    const char *label_end = name + strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz");
    const char *mark = *label_end == ':' ? label_end + 1 : name; /* V8: "*f", and "JS:*f" in its own map */
    if (mark[0] && strchr("*~^+", mark[0]) && mark[1])
        name = mark + 1;
    char *lasting = zeroed(strlen(name) + 1, 1), *out = lasting, *word = lasting;
    while (*name) {
        size_t position = out > word ? position_length(name) : 0;
        char *slash = position ? memrchr(word, '/', out - word) : NULL;
        if (slash)
            out = (char *)memmove(word, slash + 1, out - slash - 1) + (out - slash - 1);
        if (position)
            name += position;
        else if (strchr(" (", *out++ = *name++))
            word = out;
    }
    *out = '\0';
    char *tier = strstr(lasting, ")["); /* .NET: "f(int32)[OptimizedTier1]" */
    if (tier && strchr(tier, ']') == out - 1)
        tier[1] = '\0';
    return lasting;
}

/* Names such as "<module>" that stand in several source files. */
static struct intern find_ambiguous_names(const struct comparison *comparison)
{
    struct intern ambiguous = {0};
    for (int side = 0; side < SIDES; side++) {
        struct intern names = {0}, places = {0};
        vec_each (function, &comparison->profiles[side]->symbolizer.functions.list) {
            if (!*function->file)
                continue;
            uint32_t known_names = intern_count(&names), known_places = intern_count(&places);
            char *place = format_text("%s\n%s", function->name, path_leaf(function->file));
            bool is_new_place = intern_text(&places, place) == known_places;
            if (intern_text(&names, function->name) < known_names && is_new_place)
                intern_text(&ambiguous, function->name);
            free(place);
        }
        intern_free(&names);
        intern_free(&places);
    }
    return ambiguous;
}

static char *row_name(const struct profile_function *function, const struct intern *ambiguous)
{
    if (*function->file && intern_find(ambiguous, function->name, strlen(function->name)) != NO_ID)
        return format_text("%s (%s)", function->name, path_leaf(function->file));
    if (function->kind == FUNCTION_GENERATED && function_is_named(function) && !*function->language)
        return lasting_name(function->name);
    return format_text("%s", function->name);
}

static uint32_t row_for(struct comparison *comparison, const struct profile_function *function,
                        const struct intern *ambiguous)
{
    bool generated = function->kind == FUNCTION_GENERATED;
    char *name = row_name(function, ambiguous);
    size_t size = generated && !function_is_named(function) ? strcspn(name, " ")
                                                            : strlen(name); /* the fingerprint alone */
    uint32_t row = intern_add(&comparison->keys, name, size);
    if (row == comparison->labels.count)
        must(vec_push(&comparison->labels, (struct profile_function){.name = name,
                                                                     .origin = "",
                                                                     .kind = function->kind,
                                                                     .certainty = function->certainty}));
    else
        free(name);
    return row;
}

static void pair_functions(struct comparison *comparison)
{
    struct intern ambiguous = find_ambiguous_names(comparison);
    for (int side = 0; side < SIDES; side++) {
        const struct profile *profile = comparison->profiles[side];
        comparison->row_of[side] = zeroed(profile_function_count(profile), sizeof(uint32_t));
        for (uint32_t id = 0; id < profile_function_count(profile); id++)
            comparison->row_of[side][id] = row_for(comparison, profile_function(profile, id), &ambiguous);
        comparison->whole.side[side] = (struct amount){profile->samples.count, profile->weight};
    }
    intern_free(&ambiguous);
}

/* Fills in the rows, and returns the same with each function's callees. */
static struct pair *sum_rows(struct comparison *comparison)
{
    size_t count = comparison->labels.count;
    struct pair *totals = zeroed(count, sizeof *totals);
    comparison->rows = zeroed(count, sizeof *comparison->rows);
    for (int side = 0; side < SIDES; side++) {
        struct time_spent *tallies =
            profile_tally(comparison->profiles[side], comparison->row_of[side], count);
        for (size_t row = 0; row < count; row++) {
            comparison->rows[row].side[side] = tallies[row].self;
            totals[row].side[side] = tallies[row].total;
        }
        free(tallies);
    }
    return totals;
}

struct relation {
    uint64_t under[SIDES]; /* the row's self time that has the function on its stack */
    bool adjacent;         /* one calls the other */
};

static struct relation *find_relations(const struct comparison *comparison, uint32_t row)
{
    struct relation *relations = zeroed(comparison->labels.count, sizeof *relations);
    for (int side = 0; side < SIDES; side++) {
        const struct profile *profile = comparison->profiles[side];
        const uint32_t *row_of = comparison->row_of[side];
        for (uint32_t id = 0; id < intern_count(&profile->stacks); id++) {
            struct call_stack stack = profile_stack(profile, id);
            bool found = false;
            for (size_t i = 0; i < stack.depth; i++) {
                if (row_of[stack_function(profile, stack, i)] != row)
                    continue;
                found = true;
                relations[row_of[stack_function(profile, stack, i ? i - 1 : i)]].adjacent = true;
                relations[row_of[stack_function(profile, stack, MIN(i + 1, stack.depth - 1))]].adjacent =
                    true;
            }
            if (found)
                relations[row_of[stack_function(profile, stack, 0)]].under[side] +=
                    profile->stack_amounts[id].weight;
        }
    }
    return relations;
}

static bool goes_by_shape(const struct comparison *comparison, uint32_t row)
{
    return !function_is_named(&comparison->labels.items[row]);
}

/* Adds the rows that `row`'s new time may merely have come from: a caller or a callee, as inlining differs
 * from run to run, and code that it may be under another name. */
static void add_sources(const struct comparison *comparison, uint32_t row, const struct relation *relations,
                        bool *members)
{
    for (uint32_t other = 0; other < comparison->labels.count; other++) {
        struct pair pair = comparison->rows[other];
        bool may_be_renamed = is_one_sided(comparison->rows[row]) ||
                              (goes_by_shape(comparison, row) && goes_by_shape(comparison, other));
        members[other] |= (may_be_renamed && is_one_sided(pair)) ||
                          (relations[other].adjacent && pair_sigmas(pair, comparison->drift) < -LOSS_SIGMAS);
    }
}

/* Adds the rows that spend most of their own time under `row`, in both runs. Going by their whole self time
 * makes no difference of a stack that was cut short, or of a frame that was inlined away. */
static void add_callees(const struct comparison *comparison, const struct relation *relations, bool *members)
{
    for (uint32_t other = 0; other < comparison->labels.count; other++) {
        const struct amount *self = comparison->rows[other].side;
        const uint64_t *under = relations[other].under;
        members[other] |= under[BEFORE] + under[AFTER] && 2 * under[BEFORE] >= self[BEFORE].weight &&
                          2 * under[AFTER] >= self[AFTER].weight;
    }
}

static bool gains_enough(const struct comparison *comparison, struct pair pair)
{
    return pair_gain(pair, MIN(comparison->drift, 1)) >=
           LEAST_GAIN * (double)comparison->whole.side[BEFORE].weight;
}

static bool holds_finding(const struct comparison *comparison, const bool *members,
                          const struct relation *relations)
{
    vec_each (finding, &comparison->findings)
        if (members[finding->row] || relations[finding->row].under[AFTER])
            return true;
    return false;
}

static void examine(struct comparison *comparison, uint32_t row, bool with_callees)
{
    size_t count = comparison->labels.count;
    struct relation *relations = find_relations(comparison, row);
    bool *members = zeroed(count, sizeof *members);
    members[row] = true;
    if (with_callees)
        add_callees(comparison, relations, members);
    double strictness = with_callees ? CALLER_STRICTNESS : 1;
    struct verdict verdict = {0};
    if (!with_callees || !holds_finding(comparison, members, relations))
        verdict = judge(comparison->rows, count, members, comparison->limits, strictness);
    if (verdict.slower) {
        add_sources(comparison, row, relations, members);
        verdict = judge(comparison->rows, count, members, comparison->limits, strictness);
    }
    if (verdict.slower)
        must(vec_push(&comparison->findings, (struct finding){row, with_callees, verdict}));
    free(members);
    free(relations);
}

/* The smallest first, so that a slowdown is laid on the innermost function that holds it. */
static void examine_callers(struct comparison *comparison, const struct pair *totals)
{
    enum { MOST_CALLERS = 200 };
    struct caller {
        uint64_t weight;
        uint32_t row;
    };
    struct callers VEC(struct caller) callers = {0};
    for (uint32_t row = 0; row < comparison->labels.count; row++) {
        uint64_t total = totals[row].side[AFTER].weight;
        if (total > comparison->rows[row].side[AFTER].weight && gains_enough(comparison, totals[row]))
            must(vec_push(&callers, (struct caller){total, row}));
    }
    vec_sort(&callers, compare_leading_u64);
    for (size_t i = 0; i < MIN(callers.count, MOST_CALLERS); i++)
        examine(comparison, callers.items[i].row, true);
    vec_free(&callers);
}

static void examine_whole(struct comparison *comparison)
{
    struct verdict verdict =
        judge(&comparison->whole, 1, &(bool){true}, comparison->limits, CALLER_STRICTNESS);
    if (verdict.slower)
        must(vec_push(&comparison->findings, (struct finding){NO_ID, false, verdict}));
}

void comparison_run(struct comparison *comparison)
{
    pair_functions(comparison);
    struct pair *totals = sum_rows(comparison);
    comparison->drift = estimate_drift(comparison->rows, comparison->labels.count, NULL, comparison->limits);
    for (uint32_t row = 0; row < comparison->labels.count; row++)
        if (gains_enough(comparison, comparison->rows[row]))
            examine(comparison, row, false);
    examine_callers(comparison, totals);
    if (!comparison->findings.count)
        examine_whole(comparison);
    free(totals);
}

void comparison_free(struct comparison *comparison)
{
    vec_each (label, &comparison->labels)
        free((char *)label->name);
    vec_free(&comparison->labels);
    vec_free(&comparison->findings);
    intern_free(&comparison->keys);
    free(comparison->rows);
    for (int side = 0; side < SIDES; side++)
        free(comparison->row_of[side]);
}
