/* jitspy inspect: lists any jitdump, and checks it for what makes perf fail or misname code. */
#include "cli/files.h"
#include "cli/intern.h"
#include "cli/options.h"
#include "cli/terminal.h"
#include "jitdump.h"

#include <elf.h>
#include <inttypes.h>

enum { PIPE_LIMIT = 1 << 30, PROBLEMS_SHOWN = 20 };

struct inspection {
    const char *path;
    bool listing;
    size_t at; /* of the record in hand */
    uint64_t counts[JITDUMP_UNWIND + 2], code_size, problems;
    struct intern indices;
    bool closed;
    bool has_lines; /* debug information waits for a load at `lines_address` */
    uint64_t lines_address;
};

static void PRINTF_LIKE(2, 3) problem(struct inspection *inspection, const char *format, ...)
{
    char text[200];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    if (++inspection->problems <= PROBLEMS_SHOWN)
        say("%s: byte %zu: %s", inspection->path, inspection->at, text);
}

static void list_record(const struct jitdump_record *record)
{
    printf("%8" PRIu64 ".%09" PRIu64 "  ", record->stamp / SECOND, record->stamp % SECOND);
    if (record->kind == JITDUMP_LOAD) {
        char *name = clean_text(record->load.name);
        printf("load    %12" PRIx64 " %8zu %8" PRIu64 "  %s\n", record->load.code.address,
               record->load.code.size, record->load.index, name);
        free(name);
    } else if (record->kind == JITDUMP_MOVE) {
        printf("move    %12" PRIx64 " %8" PRIu64 " %8" PRIu64 "  from %" PRIx64 "\n", record->move.to,
               record->move.size, record->move.index, record->move.from);
    } else if (record->kind == JITDUMP_DEBUG) {
        printf("lines   %12" PRIx64 " %8" PRIu64 "\n", record->debug.address, record->debug.count);
    } else if (record->kind == JITDUMP_UNWIND) {
        printf("unwind  %12s %8zu\n", "", record->unwind.size);
    } else if (record->kind == JITDUMP_CLOSE) {
        puts("close");
    } else {
        printf("unknown record %u\n", record->kind);
    }
}

static void check_load(struct inspection *inspection, const struct jitdump_load *load)
{
    inspection->code_size += load->code.size;
    uint32_t known = intern_count(&inspection->indices);
    if (intern_add(&inspection->indices, &load->index, sizeof load->index) != known)
        problem(inspection, "code_index %" PRIu64 " is repeated, so perf will misname its first function",
                load->index);
    if (load->code.address + load->code.size < load->code.address)
        problem(inspection, "the code runs past the end of the address space");
    if (inspection->has_lines && inspection->lines_address != load->code.address)
        problem(inspection, "the source lines before this load are for code at %" PRIx64,
                inspection->lines_address);
    inspection->has_lines = false;
}

static void check_lines(struct inspection *inspection, struct jitdump_debug debug)
{
    inspection->has_lines = true;
    inspection->lines_address = debug.address;
    for (struct jitdump_line line; jitdump_next_line(&debug, &line);)
        continue;
    if (debug.count)
        problem(inspection, "the record has room for fewer source lines than it claims");
}

static void check_record(struct inspection *inspection, const struct jitdump_record *record)
{
    inspection->counts[MIN(record->kind, JITDUMP_UNWIND + 1)]++;
    if (inspection->closed)
        problem(inspection, "records follow CODE_CLOSE, where perf stops reading");
    inspection->closed = record->kind == JITDUMP_CLOSE;
    if (record->kind == JITDUMP_LOAD)
        check_load(inspection, &record->load);
    else if (record->kind == JITDUMP_DEBUG)
        check_lines(inspection, record->debug);
    else if (record->kind == JITDUMP_MOVE &&
             intern_find(&inspection->indices, &record->move.index, sizeof record->move.index) == NO_ID)
        problem(inspection, "a move of code_index %" PRIu64 ", which no load has", record->move.index);
}

static void read_records(struct inspection *inspection, struct contents dump)
{
    if (inspection->listing)
        printf("\n%s%18s  Record  %12s %8s %8s  Name%s\n", colour(COLOUR_BOLD), "Time", "Address", "Size",
               "Index", colour(COLOUR_RESET));
    struct jitdump_record record;
    long size;
    for (; (size = jitdump_read_record(dump.bytes + inspection->at, dump.size - inspection->at, &record)) > 0;
         inspection->at += size) {
        if (inspection->listing)
            list_record(&record);
        check_record(inspection, &record);
    }
    if (size < 0)
        problem(inspection, "damaged: the record's sizes contradict each other, and the rest cannot be read");
    else if (!all_zeros(dump.bytes + inspection->at, dump.size - inspection->at))
        problem(inspection, "truncated: the last %zu bytes are no whole record", dump.size - inspection->at);
}

static void print_header(const struct jitdump_header *header)
{
    printf("jitdump of process %u, for ", header->pid);
    if (header->machine == EM_X86_64 || header->machine == EM_AARCH64)
        fputs(header->machine == EM_X86_64 ? "x86-64" : "AArch64", stdout);
    else
        printf("ELF machine %u", header->machine);
    printf(", with times in %s%s\n", header->tsc ? "TSC cycles" : "seconds",
           header->ours ? ", by jitspy" : "");
}

static void print_summary(const struct inspection *inspection)
{
    static const char *const kinds[] = {"loads",  "moves",         "line tables",
                                        "closes", "unwind tables", "unknown"};
    putchar('\n');
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++)
        if (kind != JITDUMP_CLOSE && (kind == JITDUMP_LOAD || inspection->counts[kind]))
            printf("%s: %" PRIu64 ", ", kinds[kind], inspection->counts[kind]);
    printf("bytes of code: %" PRIu64 ", %s\n", inspection->code_size,
           inspection->closed ? "closed"
                              : "not closed (harmless: the process still runs, or did not exit normally)");
    if (inspection->problems)
        printf("%sproblems: %" PRIu64 "%s\n", colour(COLOUR_RED), inspection->problems, colour(COLOUR_RESET));
    else
        printf("%svalid%s\n", colour(COLOUR_GREEN), colour(COLOUR_RESET));
}

static bool inspect_contents(const char *path, struct contents dump, bool listing)
{
    struct jitdump_header header;
    long start = dump.size ? jitdump_read_header(dump.bytes, dump.size, &header) : 0;
    if (start <= 0) {
        say("%s %s", path,
            start == -ENOTSUP ? "is a jitdump of another byte order or a later version"
            : start           ? "is not a jitdump: its header is foreign or damaged"
                              : "is truncated, or not a jitdump: it is shorter than a header");
        return false;
    }
    struct inspection inspection = {.path = path, .listing = listing, .at = start};
    print_header(&header);
    read_records(&inspection, dump);
    print_summary(&inspection);
    intern_free(&inspection.indices);
    return !inspection.problems;
}

static bool inspect(const char *path, bool listing)
{
    struct contents dump;
    int error = contents_read(path, PIPE_LIMIT, &dump);
    if (error) {
        say("cannot read %s: %s%s", path, strerror(-error),
            error == -EISDIR ? "; a recording keeps its dumps in its folder jit" : "");
        return false;
    }
    bool valid = inspect_contents(path, dump, listing);
    contents_free(&dump);
    return valid;
}

static int run(int argc, char **argv)
{
    bool summary = false;
    const struct option_row options[] = {
        {'s', "summary", OPTION_SWITCH, &summary, NULL, "check the records, but do not list them"},
        {0},
    };
    int first = options_parse(&inspect_command, options, argc, argv), status = 0;
    if (first == argc)
        misuse("name a jitdump, such as jit-1234.dump");
    for (int i = first; i < argc; i++) {
        if (argc - first > 1) {
            char *name = clean_text(argv[i]);
            printf("%s%s: ", i > first ? "\n" : "", name);
            free(name);
        }
        status |= !inspect(argv[i], !summary);
    }
    return status;
}

const struct command inspect_command = {
    .name = "inspect",
    .summary = "List and validate a jitdump, whoever wrote it",
    .operands = "DUMP...",
    .details = "Exits with 1 if a dump is truncated or damaged, or would mislead perf.\n",
    .examples = "  jitspy inspect jit-1234.dump\n"
                "  jitspy inspect --summary jitspy.data/jit/*.dump\n",
    .run = run,
};
