/* jitspy annotate: a function's lines and instructions, with the samples on each. */
#include "cli/commands/input.h"
#include "cli/formats/listing.h"
#include "cli/terminal.h"

#include <inttypes.h>

enum { OTHERS_NAMED = 5 };

static bool is_hotter(struct time_spent a, struct time_spent b)
{
    return a.self.weight != b.self.weight ? a.self.weight > b.self.weight : a.total.weight > b.total.weight;
}

static uint32_t choose_function(const struct profile *profile, const char *text,
                                const struct time_spent *tallies)
{
    bool *matches = profile_match(profile, text);
    uint32_t best = NO_ID, count = profile_function_count(profile);
    for (uint32_t id = 0; id < count; id++)
        if (matches[id] && (best == NO_ID || is_hotter(tallies[id], tallies[best])))
            best = id;
    for (uint32_t id = 0, named = 0; id < count && named < OTHERS_NAMED; id++) {
        if (id != best && matches[id] && tallies[id].self.samples) {
            const struct profile_function *other = profile_function(profile, id);
            char *place = function_place(other, other->first_line);
            say("'%s' also matches %s in %s (%.2f%%)", text, other->name, place,
                percent_of(tallies[id].self.weight, profile->weight));
            free(place);
            named++;
        }
    }
    free(matches);
    return best;
}

static void annotate(const struct profile *profile, const char *text, bool all)
{
    struct time_spent *tallies = profile_tally(profile, NULL, profile_function_count(profile));
    struct listing_request request = {profile, choose_function(profile, text, tallies), all};
    struct amount self = tallies[request.function].self;
    free(tallies);
    const struct profile_function *function = profile_function(profile, request.function);
    bool has_code = false;
    vec_each (sample, &profile->samples)
        has_code |= sample->leaf.function == request.function && sample->leaf.routine &&
                    sample->leaf.routine->code.bytes;
    if (!has_code && !*function->file && !self.samples)
        fail("%s has no samples in its own code", function->name);
    if (!has_code && !*function->file)
        fail("the recording has no code for %s: its name came without any, or the code was kept out",
             function->name);

    char *place = function_place(function, function->first_line);
    printf("%s%s%s in %s: %" PRIu64 " samples, %.2f%% of the profile\n", colour(COLOUR_BOLD), function->name,
           colour(COLOUR_RESET), place, self.samples, percent_of(self.weight, profile->weight));
    free(place);
    bool has_lines = listing_print_source(request);
    if (!listing_print_code(request) && !has_lines)
        fail("the recording has neither lines nor code for %s", function->name);
}

static int run(int argc, char **argv)
{
    struct input input = {.request.with_code = true};
    bool all = false;
    const struct option_row options[] = {
        INPUT_OPTIONS(input),
        {'a', "all", OPTION_SWITCH, &all, NULL, "show cold code too, and every compilation that was sampled"},
        {0},
    };
    int first = options_parse(&annotate_command, options, argc, argv);
    if (argc - first != 1 || !*argv[first])
        misuse("name one function, in quotes if it has spaces; a part of its name will do");
    struct profile profile;
    input_load(&input, &profile);
    annotate(&profile, argv[first], all);
    input_close(&input, &profile);
    return 0;
}

const struct command annotate_command = {
    .name = "annotate",
    .summary = "Show a function's lines and instructions, with the samples on each",
    .operands = "NAME",
    .details =
        "NAME is a function's name or a part of it; of several matches the hottest is shown.\n"
        "Source text is shown if the file is unchanged, or was recorded with --with-source.\n"
        "A sample usually lands just after the instruction that took the time. '>' marks jump targets.\n",
    .examples = "  jitspy annotate fib\n"
                "  jitspy annotate -i ci.data jit_3fa9c1d2e0\n",
    .run = run,
};
