/* Names that last from run to run, and from commit to commit. */
#include "cli/diff/identity.h"

#include "cli/diff/namesakes.h"
#include "cli/files.h"
#include "cli/terminal.h"

#include <ctype.h>

enum { LEAST_HASH_DIGITS = 6 };

/* What a counter follows, as in "lambda$main$0", "$Proxy12" and "<Main>b__0". */
static const char *const counter_marks[] = {"$", "$Proxy", "Accessor", "b__", "DisplayClass",
                                            "#", "-fun-",  "eval "};

/* Where libraries are installed, and how those without a folder are named. */
static const char *const library_folders[] = {
    "/site-packages/", "/dist-packages/", "/node_modules/", "/vendor/",    "/gems/",     "/lib/python",
    "/lib/pypy",       "/lib/ruby/",      "/lib/perl",      "/share/perl", "/share/lua", "/share/php"};
static const char *const library_schemes[] = {"node:", "dart:", "<frozen ", "<internal:"};
static const char *const library_packages[] = {"java.",   "javax.", "jdk.",    "sun.",      "com.sun.",
                                               "kotlin.", "scala.", "System.", "Microsoft."};

static bool starts_with_any(const char *text, const char *const *starts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strncmp(text, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

bool is_programs_own(const struct profile_function *function)
{
    for (size_t i = 0; i < COUNT_OF(library_folders); i++)
        if (strstr(function->file, library_folders[i]))
            return false;
    return *function->file && function->role == ROLE_PROGRAM &&
           !starts_with_any(function->file, library_schemes, COUNT_OF(library_schemes)) &&
           !starts_with_any(function->name, library_packages, COUNT_OF(library_packages));
}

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

/* Of the address, hash or counter at `at` in `name`, or 0. */
static size_t serial_length(const char *name, const char *at)
{
    size_t prefix = strncmp(at, "0x", 2) == 0 ? 2 : 0, digits = strspn(at + prefix, "0123456789abcdef");
    if (digits >= LEAST_HASH_DIGITS && !isalnum((uint8_t)at[prefix + digits]) &&
        (prefix || (at > name && strchr("$/", at[-1]) && strcspn(at, "0123456789") < digits)))
        return prefix + digits;
    for (size_t i = 0; isdigit((uint8_t)*at) && i < COUNT_OF(counter_marks); i++) {
        size_t length = strlen(counter_marks[i]);
        if ((size_t)(at - name) >= length && memcmp(at - length, counter_marks[i], length) == 0)
            return strspn(at, "0123456789_");
    }
    return 0;
}

char *family_name(const char *name)
{
    char *family = zeroed(strlen(name) + 1, 1), *out = family;
    for (const char *at = name; *at; out++) {
        size_t serial = serial_length(name, at);
        *out = *(serial ? "*" : at);
        at += MAX(serial, 1);
    }
    return family;
}

static char *plain_name(const struct profile_function *function)
{
    if (function->kind == FUNCTION_GENERATED && function_is_named(function) && !*function->language)
        return lasting_name(function->name);
    return format_text("%s", function->name);
}

static bool holds(const struct intern *set, const char *text)
{
    return intern_find(set, text, strlen(text)) != NO_ID;
}

/* Adds names such as "<module>" that stand in several source files, of the program's or of any. */
static void find_ambiguous_names(const struct profile *profile, bool programs_only, struct intern *ambiguous)
{
    struct intern names = {0}, places = {0};
    vec_each (function, &profile->symbolizer.functions.list) {
        if (programs_only ? !is_programs_own(function) : !*function->file)
            continue;
        uint32_t known_names = intern_count(&names), known_places = intern_count(&places);
        char *place = format_text("%s\n%s", function->name, path_leaf(function->file));
        bool is_new_place = intern_text(&places, place) == known_places;
        if (intern_text(&names, function->name) < known_names && is_new_place)
            intern_text(ambiguous, function->name);
        free(place);
    }
    intern_free(&names);
    intern_free(&places);
}

/* The families of which one side lacks a member. The others' counters held, and tell their members apart. */
static struct intern find_renumbered_families(const struct side_runs *runs)
{
    struct intern names[SIDES] = {0}, renumbered = {0};
    vec_each (run, runs)
        vec_each (function, &run->profile->symbolizer.functions.list) {
            char *name = plain_name(function);
            intern_text(&names[run->side], name);
            free(name);
        }
    for (int side = 0; side < SIDES; side++)
        for (uint32_t id = 0; id < intern_count(&names[side]); id++) {
            const char *name = intern_key(&names[side], id, NULL);
            char *family = family_name(name);
            if (!holds(&names[!side], name))
                intern_text(&renumbered, family);
            free(family);
        }
    intern_free(&names[BEFORE]);
    intern_free(&names[AFTER]);
    return renumbered;
}

/* What the names of all runs show. */
struct naming {
    struct intern ambiguous[2]; /* by is_programs_own: a library's function takes no name from the program */
    struct intern renumbered;
    struct intern names; /* as they are with no line */
    struct namesakes namesakes;
};

/* `line` is 0 for none. The caller frees it. */
static char *row_name(const struct naming *naming, const struct profile_function *function, uint32_t line)
{
    char *plain = plain_name(function), *family = family_name(plain), *place = function_place(function, line);
    const char *name = function_is_named(function) && holds(&naming->renumbered, family) ? family : plain;
    char *result =
        *function->file && (line || holds(&naming->ambiguous[is_programs_own(function)], function->name))
            ? format_text("%s (%s)", name, place)
            : format_text("%s", name);
    free(plain);
    free(family);
    free(place);
    return result;
}

static uint32_t name_number(struct naming *naming, const struct profile_function *function)
{
    char *name = row_name(naming, function, 0);
    uint32_t number = intern_text(&naming->names, name);
    free(name);
    return number;
}

static bool has_line(const struct profile_function *function)
{
    return *function->file && function->first_line;
}

static void find_namesakes(struct naming *naming, const struct side_runs *runs)
{
    double weights[SIDES] = {1, 1};
    vec_each (run, runs)
        weights[run->side] += (double)run->profile->weight;
    vec_each (run, runs) {
        uint32_t count = profile_function_count(run->profile);
        struct time_spent *tallies = profile_tally(run->profile, NULL, count);
        for (uint32_t id = 0; id < count; id++) {
            const struct profile_function *function = profile_function(run->profile, id);
            if (has_line(function))
                namesakes_add(&naming->namesakes, name_number(naming, function), function->first_line,
                              run->side, (double)tallies[id].total.weight / weights[run->side]);
        }
        free(tallies);
    }
    namesakes_pair(&naming->namesakes);
}

/* Takes `name`. */
static uint32_t add_row(struct row_table *identities, const struct profile_function *function, char *name)
{
    bool by_fingerprint = function->kind == FUNCTION_GENERATED && !function_is_named(function);
    uint32_t row = intern_add(&identities->keys, name, by_fingerprint ? strcspn(name, " ") : strlen(name));
    struct profile_function label = *function;
    label.name = name;
    if (row == identities->labels.count) {
        must(vec_push(&identities->labels, label));
        return row;
    }
    struct profile_function *known = &identities->labels.items[row];
    if (!*known->file) {
        known->file = function->file;
        known->first_line = function->first_line;
    }
    free(name);
    return row;
}

static void assign_run(struct row_table *identities, struct naming *naming, struct side_run *run)
{
    run->row_of = zeroed(profile_function_count(run->profile), sizeof *run->row_of);
    for (uint32_t id = 0; id < profile_function_count(run->profile); id++) {
        struct profile_function function = *profile_function(run->profile, id);
        uint32_t line = has_line(&function)
                            ? namesakes_line(&naming->namesakes, name_number(naming, &function),
                                             function.first_line, run->side)
                            : NAME_ALONE;
        if (line == LINE_UNKNOWN)
            line = function.first_line = 0;
        run->row_of[id] = add_row(identities, &function, row_name(naming, &function, line));
    }
}

void identities_assign(struct row_table *identities, struct side_runs *runs)
{
    struct naming naming = {.renumbered = find_renumbered_families(runs)};
    vec_each (run, runs) {
        find_ambiguous_names(run->profile, false, &naming.ambiguous[false]);
        find_ambiguous_names(run->profile, true, &naming.ambiguous[true]);
    }
    find_namesakes(&naming, runs);
    /* AFTER comes first, so that a row has its present place. */
    for (enum side side = AFTER; side < SIDES; side++)
        vec_each (run, runs)
            if (run->side == side)
                assign_run(identities, &naming, run);
    intern_free(&naming.ambiguous[false]);
    intern_free(&naming.ambiguous[true]);
    intern_free(&naming.renumbered);
    intern_free(&naming.names);
    namesakes_free(&naming.namesakes);
}

void identities_free(struct row_table *identities)
{
    vec_each (label, &identities->labels)
        free((char *)label->name);
    vec_free(&identities->labels);
    intern_free(&identities->keys);
}
