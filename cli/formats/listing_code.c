/* Lists the instructions of each piece of code that a function had. */
#include "cli/formats/listing.h"

#include "cli/formats/disassembly.h"
#include "cli/terminal.h"

#include <inttypes.h>

enum {
    VERSIONS_SHOWN = 3,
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

void listing_print_share(struct amount amount, uint64_t whole)
{
    double share = percent_of(amount.weight, whole);
    fputs(colour(share >= HOT ? COLOUR_RED : share >= WARM ? COLOUR_YELLOW : COLOUR_RESET), stdout);
    if (amount.samples)
        printf("%6.2f%% %8" PRIu64, share, amount.samples);
    else
        printf("%16s", "");
}

static void print_line(const struct annotation *annotation, const struct routine *routine,
                       const struct listing_line *line)
{
    listing_print_share(line->amount, annotation->weight);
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

bool listing_print_code(struct listing_request request)
{
    const struct profile *profile = request.profile;
    struct compilations versions = find_versions(profile, request.function);
    if (!versions.count)
        return false;
    struct annotation annotation = {profile, disassembler_open(profile->recording.machine), request.function,
                                    0, request.all};
    if (!annotation.disassembler || !profile->symbolizer.decoder)
        fail("cannot disassemble code for ELF machine %u, only for x86-64 and AArch64",
             profile->recording.machine);
    vec_each (version, &versions)
        annotation.weight += version->amount.weight;
    size_t shown = request.all ? versions.count : MIN(versions.count, VERSIONS_SHOWN);
    for (size_t i = 0; i < shown; i++)
        print_version(&annotation, &versions.items[i]);
    if (shown < versions.count)
        printf("\n... and %zu colder pieces of code with this name; --all shows them\n",
               versions.count - shown);
    disassembler_close(annotation.disassembler);
    vec_free(&versions);
    return true;
}
