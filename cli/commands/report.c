/* jitspy report: where the time went, as a table or as JSON. */
#include "cli/commands/input.h"
#include "cli/formats/escape.h"
#include "cli/profile/advice.h"
#include "cli/terminal.h"

#include <inttypes.h>

enum grouping { BY_FUNCTION, BY_THREAD, BY_PROCESS, BY_ORIGIN };
enum order { ORDER_SELF, ORDER_TOTAL };

/* What fits a terminal, with the heading. */
enum { TABLE_ROWS = 40, ORIGIN_COLUMN_LIMIT = 28 };

struct report_row {
    uint64_t rank; /* the weight to sort by */
    struct time_spent tally;
    const char *name;
    const struct profile_function *function; /* or one of the origin's, or NULL */
    uint32_t pid, tid;
};

struct rows VEC(struct report_row);

struct report {
    const struct profile *profile;
    enum grouping by;
    struct rows rows;
    size_t shown;
};

static void add_function_rows(struct report *report)
{
    const struct profile *profile = report->profile;
    struct time_spent *tallies = profile_tally(profile, NULL, profile_function_count(profile));
    for (uint32_t id = 0; id < profile_function_count(profile); id++) {
        const struct profile_function *function = profile_function(profile, id);
        must(vec_push(
            &report->rows,
            (struct report_row){.tally = tallies[id], .name = function->name, .function = function}));
    }
    free(tallies);
}

static void add_origin_rows(struct report *report)
{
    const struct profile *profile = report->profile;
    struct intern origins = {0};
    uint32_t *origin_of = zeroed(profile_function_count(profile), sizeof *origin_of);
    for (uint32_t id = 0; id < profile_function_count(profile); id++) {
        const struct profile_function *function = profile_function(profile, id);
        origin_of[id] = intern_text(&origins, function->origin);
        if (origin_of[id] == report->rows.count)
            must(
                vec_push(&report->rows, (struct report_row){.name = function->origin, .function = function}));
    }
    struct time_spent *tallies = profile_tally(profile, origin_of, report->rows.count);
    for (size_t i = 0; i < report->rows.count; i++)
        report->rows.items[i].tally = tallies[i];
    free(tallies);
    free(origin_of);
    intern_free(&origins);
}

static void add_task_rows(struct report *report)
{
    const struct profile *profile = report->profile;
    bool by_thread = report->by == BY_THREAD;
    for (uint32_t i = 0; i < (by_thread ? profile->threads.count : profile->processes.count); i++) {
        struct report_row row = {
            .name = by_thread ? profile_thread_name(profile, i) : profile_process_name(profile, i),
            .pid = profile->processes.items[by_thread ? profile->threads.items[i].process : i].pid,
            .tid = by_thread ? profile->threads.items[i].tid : 0,
        };
        must(vec_push(&report->rows, row));
    }
    vec_each (sample, &profile->samples) {
        uint32_t i = by_thread ? sample->thread : profile->threads.items[sample->thread].process;
        if (i < report->rows.count) {
            struct time_spent *tally = &report->rows.items[i].tally;
            amount_add(&tally->self, (struct amount){1, sample->weight});
            tally->total = tally->self;
        }
    }
}

static int compare_rows(const void *left, const void *right)
{
    const struct report_row *a = left, *b = right;
    if (a->rank != b->rank)
        return a->rank > b->rank ? -1 : 1;
    if (a->tally.total.weight != b->tally.total.weight)
        return a->tally.total.weight > b->tally.total.weight ? -1 : 1;
    return strcmp(a->name, b->name);
}

static void sort_rows(struct rows *rows, enum order order)
{
    size_t kept = 0;
    vec_each (row, rows) {
        row->rank = order == ORDER_SELF ? row->tally.self.weight : row->tally.total.weight;
        if (row->tally.total.samples)
            rows->items[kept++] = *row;
    }
    rows->count = kept;
    if (kept)
        qsort(rows->items, kept, sizeof *rows->items, compare_rows);
}

static void print_json_amount(const char *prefix, struct amount amount, uint64_t whole)
{
    printf(", \"%s_samples\": %" PRIu64 ", \"%s_seconds\": %.6f, \"%s_percent\": %.3f", prefix,
           amount.samples, prefix, seconds_of(amount.weight), prefix, percent_of(amount.weight, whole));
}

static void print_json_row(const struct report *report, const struct report_row *row)
{
    printf("    {\"name\": ");
    put_json_string(stdout, row->name);
    if (report->by == BY_FUNCTION) {
        printf(", \"origin\": ");
        put_json_string(stdout, row->function->origin);
        printf(", \"named\": %s", function_is_named(row->function) ? "true" : "false");
    }
    if (row->function)
        printf(", \"kind\": \"%s\"", function_kind_name(row->function->kind));
    else
        printf(", \"pid\": %u", row->pid);
    if (report->by == BY_THREAD)
        printf(", \"tid\": %u", row->tid);
    print_json_amount("self", row->tally.self, report->profile->weight);
    print_json_amount("total", row->tally.total, report->profile->weight);
    putchar('}');
}

static void print_json(const struct report *report)
{
    static const char *const groupings[] = {"function", "thread", "process", "origin"};
    const struct profile *profile = report->profile;
    printf("{\n  \"version\": 1,\n  \"command\": ");
    put_json_string(stdout, profile->recording.command);
    printf(",\n  \"sampler\": ");
    put_json_string(stdout, profile->recording.sampler);
    printf(",\n  \"frequency\": %u,\n  \"samples\": %zu,\n  \"dropped\": %" PRIu64
           ",\n  \"cpu_seconds\": %.6f,\n"
           "  \"duration_seconds\": %.6f,\n  \"by\": \"%s\",\n  \"rows\": [",
           profile->recording.frequency, profile->samples.count, profile->recording.dropped,
           seconds_of(profile->weight), seconds_of(profile->duration), groupings[report->by]);
    for (size_t i = 0; i < report->shown; i++) {
        puts(i ? "," : "");
        print_json_row(report, &report->rows.items[i]);
    }
    printf("\n  ]\n}\n");
}

static int origin_width(const struct report *report)
{
    size_t width = strlen("Origin");
    for (size_t i = 0; report->by == BY_FUNCTION && i < report->shown; i++)
        width = MAX(width, strlen(report->rows.items[i].function->origin));
    return MIN(width, ORIGIN_COLUMN_LIMIT);
}

static void print_heading(const struct report *report, int width)
{
    const struct profile *profile = report->profile;
    const struct recording *recording = &profile->recording;
    printf("%s\n%zu samples, %.2f s of CPU time (%s sampler", recording->command, profile->samples.count,
           seconds_of(profile->weight), recording->sampler);
    if (recording->dropped)
        printf(", %" PRIu64 " dropped", recording->dropped);
    printf(")\n\n%s   Self", colour(COLOUR_BOLD));
    if (report->by == BY_FUNCTION)
        printf("    Total  Samples  %-*s  Function", width, "Origin");
    else if (report->by == BY_ORIGIN)
        printf("    Total  Samples  Origin");
    else
        printf("  Samples      PID%s", report->by == BY_THREAD ? "      TID  Thread" : "  Process");
    printf("%s\n", colour(COLOUR_RESET));
}

static void print_row(const struct report *report, const struct report_row *row, int width)
{
    uint64_t whole = report->profile->weight;
    printf("%6.2f%%", percent_of(row->tally.self.weight, whole));
    if (row->function)
        printf("  %6.2f%%", percent_of(row->tally.total.weight, whole));
    printf("  %7" PRIu64, row->tally.self.samples);
    if (!row->function)
        printf("  %7u", row->pid);
    else if (report->by == BY_FUNCTION)
        printf("  %s%-*s%s", colour(COLOUR_DIM), width, row->function->origin, colour(COLOUR_RESET));
    if (report->by == BY_THREAD)
        printf("  %7u", row->tid);
    bool generated = row->function && row->function->kind == FUNCTION_GENERATED;
    printf("  %s%s%s\n", colour(generated ? COLOUR_GREEN : COLOUR_RESET), row->name, colour(COLOUR_RESET));
}

static void print_table(const struct report *report)
{
    int width = origin_width(report);
    print_heading(report, width);
    for (size_t i = 0; i < report->shown; i++)
        print_row(report, &report->rows.items[i], width);
    if (report->shown < report->rows.count)
        printf("%s... and %zu more; --limit 0 shows all%s\n", colour(COLOUR_DIM),
               report->rows.count - report->shown, colour(COLOUR_RESET));
}

static int run(int argc, char **argv)
{
    struct input input = {0};
    int by = BY_FUNCTION, order = ORDER_SELF;
    unsigned limit = LIMIT_UNSET;
    bool json = false;
    const struct option_row options[] = {
        INPUT_OPTIONS(input),
        {0, "by", OPTION_CHOICE, &by, "function|thread|process|origin", "what a row is (function)"},
        {0, "sort", OPTION_CHOICE, &order, "self|total", "the order of the rows (self)"},
        {'n', "limit", OPTION_COUNT, &limit, "ROWS", "0 for all (40, but all with --json)"},
        {0, "json", OPTION_SWITCH, &json, NULL, "print JSON"},
        {0},
    };
    options_parse(&report_command, options, argc, argv);
    struct profile profile;
    input_load(&input, &profile);

    struct report report = {.profile = &profile, .by = by};
    if (by == BY_FUNCTION)
        add_function_rows(&report);
    else if (by == BY_ORIGIN)
        add_origin_rows(&report);
    else
        add_task_rows(&report);
    sort_rows(&report.rows, order);
    if (limit == LIMIT_UNSET)
        limit = json ? 0 : TABLE_ROWS;
    report.shown = limit ? MIN(limit, report.rows.count) : report.rows.count;
    if (json)
        print_json(&report);
    else
        print_table(&report);
    profile_advise(&profile);
    vec_free(&report.rows);
    input_close(&input, &profile);
    return 0;
}

const struct command report_command = {
    .name = "report",
    .summary = "Show where the CPU time went",
    .details = "Self is the time in a function's own code, and Total adds what it called.\n"
               "The origin is the file that the code is from, or [jit] for generated code.\n",
    .examples = "  jitspy report\n"
                "  jitspy report --by thread --from 5 --to 10\n"
                "  jitspy report -i ci.data --hints names.hints --json\n",
    .run = run,
};
