/* Recognises profiles that are empty, mostly unnamed, or spent in an interpreter's loop. */
#include "cli/profile/advice.h"

#include "cli/terminal.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>

enum {
    ENOUGH_SAMPLES = 20, /* shares of fewer say little */
    MOSTLY = 50,         /* percent */
    HARDLY = 10,
    NOTABLE_LOSS = 1,
};

#define PYTHON_REMEDY "CPython 3.12.3 and later show their functions in the stacks, unless run with -E or -I."
#define RUBY_REMEDY "Run ruby with --yjit, and with --yjit-perf for its methods' names."
#define PHP_REMEDY                                                                                           \
    "Run php with -d opcache.enable_cli=1 -d opcache.jit=tracing -d opcache.jit_buffer_size=64M."
#define GENERAL_REMEDY "Turn on the runtime's JIT compiler if it has one; if not, use its own profiler."

/* Distributions strip their interpreters, so most go by their file. The first row that applies is taken. */
static const struct interpreter {
    const char *stem;     /* the letters that its file's name starts with, behind any "lib" */
    const char *function; /* or else a pattern */
    const char *remedy;
} interpreters[] = {
    {"python", NULL, PYTHON_REMEDY},
    {"ruby", NULL, RUBY_REMEDY},
    {"php", NULL, PHP_REMEDY},
    {"luajit", NULL, "See with 'luajit -jv' why its traces abort."},
    {"lua", NULL, "Run the script with LuaJIT, or use a profiler for Lua."},
    {"perl", NULL, GENERAL_REMEDY},
    {"tcl", NULL, GENERAL_REMEDY},
    {"bash", NULL, GENERAL_REMEDY},
    {"dash", NULL, GENERAL_REMEDY},
    {"gawk", NULL, GENERAL_REMEDY},
    {"mawk", NULL, GENERAL_REMEDY},
    {NULL, "Builtins_*Handler", "Run it for longer, and without --jitless."},
    {NULL, "*[Ii]nterpret*", GENERAL_REMEDY},
    {NULL, "*[Vv][Mm]_[Ee]xec*", GENERAL_REMEDY},
    {NULL, "*[Bb]ytecode*", GENERAL_REMEDY},
};

struct shares {
    const struct profile *profile;
    struct time_spent *tallies;
};

static bool is_interpreter(const struct interpreter *interpreter, const struct profile_function *function)
{
    if (!interpreter->stem)
        return fnmatch(interpreter->function, function->name, 0) == 0;
    const char *file = function->origin + (strncmp(function->origin, "lib", 3) == 0 ? 3 : 0);
    size_t length = strlen(interpreter->stem);
    return strncmp(file, interpreter->stem, length) == 0 && !isalpha((uint8_t)file[length]);
}

/* The share of samples that have generated code, other than this interpreter, anywhere on their stacks. */
static double compiled_share(const struct profile *profile, const struct interpreter *interpreter)
{
    uint32_t *compiled = zeroed(profile_function_count(profile), sizeof *compiled);
    for (uint32_t id = 0; id < profile_function_count(profile); id++) {
        const struct profile_function *function = profile_function(profile, id);
        compiled[id] = function->kind == FUNCTION_GENERATED && !is_interpreter(interpreter, function);
    }
    struct time_spent *tallies = profile_tally(profile, compiled, 2);
    double share = percent_of(tallies[1].total.weight, profile->weight);
    free(tallies);
    free(compiled);
    return share;
}

static bool advise_on_interpreter(struct shares shares, const struct interpreter *interpreter)
{
    const struct profile *profile = shares.profile;
    uint64_t weight = 0;
    for (uint32_t id = 0; id < profile_function_count(profile); id++)
        if (shares.tallies[id].self.weight && is_interpreter(interpreter, profile_function(profile, id)))
            weight += shares.tallies[id].self.weight;
    double share = percent_of(weight, profile->weight);
    if (share < MOSTLY || compiled_share(profile, interpreter) >= HARDLY)
        return false;
    say("%.0f%% of the time is inside an interpreter, whose loop looks the same whichever of your functions "
        "it\n"
        "runs. %s",
        share, interpreter->remedy);
    return true;
}

static void advise_on_names(struct shares shares)
{
    const struct profile *profile = shares.profile;
    uint64_t unnamed[FUNCTION_GENERATED + 1] = {0};
    uint32_t hottest_native = NO_ID;
    for (uint32_t id = 0; id < profile_function_count(profile); id++) {
        const struct profile_function *function = profile_function(profile, id);
        uint64_t weight = function_is_named(function) ? 0 : shares.tallies[id].self.weight;
        unnamed[function->kind] += weight;
        if (function->kind == FUNCTION_NATIVE && weight &&
            (hottest_native == NO_ID || weight > shares.tallies[hottest_native].self.weight))
            hottest_native = id;
    }
    uint64_t unknown = unnamed[FUNCTION_UNKNOWN], native = unnamed[FUNCTION_NATIVE];
    uint64_t generated = unnamed[FUNCTION_GENERATED];
    double share = percent_of(unknown + native + generated, profile->weight);
    if (share < MOSTLY)
        return;
    if (generated >= MAX(unknown, native))
        say("%.0f%% of the time is in unnamed functions: their runtime tells no names, so they go by "
            "fingerprint.\n"
            "'jitspy hints' prints a hint file to fill in; 'man libjitspy' has each runtime's step to real "
            "names.",
            share);
    else if (native >= unknown)
        say("%.0f%% of the time is in unnamed functions, the hottest in %s, which has no symbols for them.\n"
            "Install its debug symbols, or build it unstripped, and record again.",
            share, profile_function(profile, hottest_native)->origin);
    else
        say("%.0f%% of the time is in unnamed code that the library did not see. A static or setuid program "
            "cannot\n"
            "load it, and one that clears LD_PRELOAD loses it. Record with JITSPY_LOG=debug for the cause, "
            "or pass\n"
            "the runtime's perf map to --hints.",
            share);
}

/* A recording does not hold the cause, but perf drops samples only when its buffer is full. */
static void advise_on_loss(const struct recording *recording)
{
    if (percent_of(recording->dropped, recording->dropped + recording->timeline.count) < NOTABLE_LOSS)
        return;
    if (strcmp(recording->sampler, "perf") == 0)
        say("%" PRIu64 " samples were dropped; a lower --frequency loses fewer", recording->dropped);
    else
        say("%" PRIu64
            " samples were dropped: the program kept the sampler's signal blocked, or the buffer was full",
            recording->dropped);
}

void profile_advise_on_samples(const struct profile *profile)
{
    if (profile->samples.count < ENOUGH_SAMPLES)
        return;
    struct shares shares = {profile, profile_tally(profile, NULL, profile_function_count(profile))};
    bool advised = false;
    for (size_t i = 0; i < COUNT_OF(interpreters) && !advised; i++)
        advised = advise_on_interpreter(shares, &interpreters[i]);
    if (!advised)
        advise_on_names(shares);
    free(shares.tallies);
}

void profile_advise(const struct profile *profile)
{
    advise_on_loss(&profile->recording);
    profile_advise_on_samples(profile);
}
