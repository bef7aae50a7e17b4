/* Recognises profiles that are empty, mostly unnamed, or spent in an interpreter's loop. */
#include "cli/profile/advice.h"

#include "cli/terminal.h"

#include <inttypes.h>

enum {
    ENOUGH_SAMPLES = 20, /* shares of fewer say little */
    MOSTLY = 50,         /* percent */
    HARDLY = 10,
    NOTABLE_LOSS = 1,
};

/* For interpreters that no folder of runtimes/ knows: they tend to name their loops alike. */
#define INTERPRETER_LOOPS "*[Ii]nterpret* *[Vv][Mm]_[Ee]xec* *[Bb]ytecode*"
#define GENERAL_ADVICE "Turn on the runtime's JIT compiler if it has one; if not, use its own profiler."

struct shares {
    const struct profile *profile;
    struct time_spent *tallies;
};

/* The advice for time in this function, or NULL if it is no interpreter's. */
static const char *interpreter_advice(const struct profile_function *function)
{
    if (*function->language)
        return NULL;
    const struct runtime_naming *runtime =
        function->role == ROLE_PLUMBING ? runtime_of_plumbing(function->name) : NULL;
    if (function->owner == OWNER_RUNTIME)
        runtime = runtime_of_file(function->origin);
    if (runtime)
        return runtime->advice;
    return matches_any(INTERPRETER_LOOPS, function->name) ? GENERAL_ADVICE : NULL;
}

/* The share of samples that have any of the program's functions on their stacks. */
static double program_share(const struct profile *profile)
{
    uint32_t *is_programs = zeroed(profile_function_count(profile), sizeof *is_programs);
    for (uint32_t id = 0; id < profile_function_count(profile); id++) {
        const struct profile_function *function = profile_function(profile, id);
        is_programs[id] = function->kind >= FUNCTION_INTERPRETED && function->role == ROLE_PROGRAM &&
                          !interpreter_advice(function);
    }
    struct time_spent *tallies = profile_tally(profile, is_programs, 2);
    double share = percent_of(tallies[1].total.weight, profile->weight);
    free(tallies);
    free(is_programs);
    return share;
}

static bool advise_on_interpreter(struct shares shares)
{
    const struct profile *profile = shares.profile;
    const char *advice = NULL;
    uint64_t weight = 0, most = 0;
    for (uint32_t id = 0; id < profile_function_count(profile); id++) {
        uint64_t self = shares.tallies[id].self.weight;
        const char *own = self ? interpreter_advice(profile_function(profile, id)) : NULL;
        weight += own ? self : 0;
        if (own && self > most) {
            most = self;
            advice = own;
        }
    }
    double share = percent_of(weight, profile->weight);
    if (share < MOSTLY || program_share(profile) >= HARDLY)
        return false;
    say("%.0f%% of the time is inside an interpreter, with none of your functions on the stack.\n%s", share,
        advice);
    return true;
}

static void advise_on_names(struct shares shares)
{
    const struct profile *profile = shares.profile;
    uint64_t unnamed[FUNCTION_KINDS] = {0};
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
            "'jitspy learn' may find them, and 'jitspy hints' prints a hint file to fill in; 'man libjitspy' "
            "has each runtime's step to real "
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
    if (!advise_on_interpreter(shares))
        advise_on_names(shares);
    free(shares.tallies);
}

void profile_advise(const struct profile *profile)
{
    advise_on_loss(&profile->recording);
    profile_advise_on_samples(profile);
}
