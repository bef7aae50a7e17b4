/* jitspy annotate: a function's instructions, with the samples on each. */
#include "cli/commands/input.h"
#include "cli/formats/disassembly.h"
#include "cli/terminal.h"

#include <inttypes.h>

enum {
    VERSIONS_SHOWN = 3,
    OTHERS_NAMED = 5,
    WHOLE_LISTING = 300, /* instructions: a longer function is shown only around its samples */
    CONTEXT = 6,
    WARM = 1, /* percent of the function */
    HOT = 5,
};

/* One piece of code that the function had: it may be compiled many times. */
struct compilation {
    struct amount amount;
    const struct routine *routine;
};

struct compilations VEC(struct compilation);

struct listing_line {
    size_t at, size;
    struct amount amount;
    bool is_target;
};

struct listing_lines VEC(struct listing_line);

struct annotation {
    const struct profile *profile;
    struct disassembler *disassembler;
    uint32_t function;
    uint64_t weight; /* of the function */
    bool all;
};

static uint32_t choose_function(const struct profile *profile, const char *text,
                                const struct time_spent *tallies)
{
    bool *matches = functions_match(&profile->symbolizer.functions, text);
    uint32_t best = NO_ID, count = profile_function_count(profile);
    for (uint32_t id = 0; matches && id < count; id++)
        if (matches[id] && (best == NO_ID || tallies[id].self.weight > tallies[best].self.weight))
            best = id;
    if (best == NO_ID)
        fail("no function in %s matches '%s'; 'jitspy report' lists them", profile->recording.path, text);
    for (uint32_t id = 0, named = 0; id < count && named < OTHERS_NAMED; id++) {
        if (id != best && matches[id] && tallies[id].self.samples) {
            say("'%s' also matches %s (%.2f%%)", text, profile_function(profile, id)->name,
                percent_of(tallies[id].self.weight, profile->weight));
            named++;
        }
    }
    free(matches);
    return best;
}

static int compare_versions(const void *left, const void *right)
{
    const struct compilation *a = left, *b = right;
    return (a->amount.weight < b->amount.weight) - (a->amount.weight > b->amount.weight);
}

static struct compilations find_versions(const struct profile *profile, uint32_t function)
{
    struct compilations versions = {0};
    struct intern routines = {0};
    vec_each (sample, &profile->samples) {
        const struct routine *routine = sample->leaf.routine;
        if (sample->leaf.function != function || !routine || !routine->code.bytes)
            continue;
        uint32_t id = intern_add(&routines, &routine, sizeof routine);
        if (id >= versions.count)
            must(vec_push(&versions, (struct compilation){.routine = routine}));
        amount_add(&versions.items[id].amount, (struct amount){1, sample->weight});
    }
    intern_free(&routines);
    vec_sort(&versions, compare_versions);
    return versions;
}

/* A sample and a branch target each prove that an instruction starts there, which sets the decoding right
 * again after data among the code. */
static struct listing_lines cut_lines(const struct annotation *annotation, const struct routine *routine)
{
    struct code code = routine->code;
    struct listing_line *by_offset = zeroed(code.size, sizeof *by_offset);
    vec_each (sample, &annotation->profile->samples)
        if (sample->leaf.routine == routine && sample->leaf.function == annotation->function)
            amount_add(&by_offset[sample->leaf.offset].amount, (struct amount){1, sample->weight});
    struct listing_lines lines = {0};
    for (size_t at = 0, size; at < code.size; at += size) {
        struct insn insn = decoder_next(annotation->profile->symbolizer.decoder, code, at);
        if ((insn.flow == FLOW_BRANCH || insn.flow == FLOW_JUMP) &&
            range_holds(code_range(code), insn.target))
            by_offset[insn.target - code.address].is_target = true;
        bool doubtful = insn.flow == FLOW_INVALID || insn.flags & INSN_UNLIKELY;
        for (size = 1; size < insn.size && at + size < code.size; size++)
            if (by_offset[at + size].amount.samples || (doubtful && by_offset[at + size].is_target))
                break;
        must(vec_push(&lines, (struct listing_line){at, size, by_offset[at].amount, false}));
    }
    vec_each (line, &lines)
        line->is_target = by_offset[line->at].is_target;
    free(by_offset);
    return lines;
}

static void print_callee(const struct profile *profile, const struct routine *routine, uint64_t at)
{
    const struct callee *callee = routine->callees.count
                                      ? bsearch(&at, routine->callees.items, routine->callees.count,
                                                sizeof *callee, compare_leading_u64)
                                      : NULL;
    if (!callee)
        return;
    printf("  %s; %s", colour(COLOUR_CYAN), profile_function(profile, callee->function)->name);
    if (callee->offset)
        printf(" +0x%x", callee->offset);
    fputs(colour(COLOUR_RESET), stdout);
}

static void print_line(const struct annotation *annotation, const struct routine *routine,
                       const struct listing_line *line)
{
    double share = percent_of(line->amount.weight, annotation->weight);
    fputs(colour(share >= HOT ? COLOUR_RED : share >= WARM ? COLOUR_YELLOW : COLOUR_RESET), stdout);
    if (line->amount.samples)
        printf("%6.2f%% %8" PRIu64, share, line->amount.samples);
    else
        printf("%16s", "");
    struct code code = {routine->code.address + line->at, routine->code.bytes + line->at, line->size};
    printf("  %12" PRIx64 " %c %s%s", code.address, line->is_target ? '>' : ' ',
           disassembler_text(annotation->disassembler, code), colour(COLOUR_RESET));
    print_callee(annotation->profile, routine, line->at);
    putchar('\n');
}

static bool near_sample(const struct listing_lines *lines, size_t index)
{
    for (size_t i = index > CONTEXT ? index - CONTEXT : 0; i < lines->count && i <= index + CONTEXT; i++)
        if (lines->items[i].amount.samples)
            return true;
    return false;
}

static void print_version(const struct annotation *annotation, const struct compilation *version)
{
    struct code code = version->routine->code;
    printf("\n%zu bytes at %" PRIx64
           ", with %.2f%% of its time\n%s  Share  Samples       Address   Instruction%s\n",
           code.size, code.address, percent_of(version->amount.weight, annotation->weight),
           colour(COLOUR_BOLD), colour(COLOUR_RESET));
    struct listing_lines lines = cut_lines(annotation, version->routine);
    size_t skipped = 0;
    for (size_t i = 0; i <= lines.count; i++) {
        if (i < lines.count && !annotation->all && lines.count > WHOLE_LISTING && !near_sample(&lines, i)) {
            skipped++;
            continue;
        }
        if (skipped)
            printf("%33s%s... %zu with no samples; --all shows them%s\n", "", colour(COLOUR_DIM), skipped,
                   colour(COLOUR_RESET));
        skipped = 0;
        if (i < lines.count)
            print_line(annotation, version->routine, &lines.items[i]);
    }
    vec_free(&lines);
}

static void annotate(const struct profile *profile, const char *text, bool all)
{
    struct time_spent *tallies = profile_tally(profile, NULL, profile_function_count(profile));
    uint32_t id = choose_function(profile, text, tallies);
    struct amount self = tallies[id].self;
    free(tallies);
    const struct profile_function *function = profile_function(profile, id);
    if (!self.samples)
        fail("%s has no samples in its own code", function->name);
    struct compilations versions = find_versions(profile, id);
    if (!versions.count)
        fail("the recording has no code for %s: its name came without any, or the code was kept out",
             function->name);
    struct annotation annotation = {profile, disassembler_open(profile->recording.machine), id, self.weight,
                                    all};
    if (!annotation.disassembler || !profile->symbolizer.decoder)
        fail("cannot disassemble code for ELF machine %u, only for x86-64 and AArch64",
             profile->recording.machine);

    printf("%s%s%s in %s: %" PRIu64 " samples, %.2f%% of the profile\n", colour(COLOUR_BOLD), function->name,
           colour(COLOUR_RESET), function->origin, self.samples, percent_of(self.weight, profile->weight));
    size_t shown = all ? versions.count : MIN(versions.count, VERSIONS_SHOWN);
    for (size_t i = 0; i < shown; i++)
        print_version(&annotation, &versions.items[i]);
    if (shown < versions.count)
        printf("\n... and %zu colder pieces of code with this name; --all shows them\n",
               versions.count - shown);
    disassembler_close(annotation.disassembler);
    vec_free(&versions);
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
    .summary = "Disassemble a function, with the samples on each instruction",
    .operands = "NAME",
    .details =
        "NAME is a function's name or a part of it; of several matches the hottest is shown.\n"
        "A sample usually lands just after the instruction that took the time. '>' marks jump targets.\n",
    .examples = "  jitspy annotate fib\n"
                "  jitspy annotate -i ci.data jit_3fa9c1d2e0\n",
    .run = run,
};
