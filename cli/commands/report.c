/* jitspy report: where the time went, as a table or as JSON. */
#include "cli/commands/input.h"
#include "cli/formats/escape.h"
#include "cli/profile/advice.h"
#include "cli/profile/rows.h"
#include "cli/terminal.h"

#include <inttypes.h>

/* What fits a terminal, with the heading. */
enum { TABLE_ROWS = 40, COLUMN_LIMIT = 28 };

/* In the order of enum grouping. */
#define GROUPINGS "function|thread|process|origin|line|file"

struct report {
    const struct profile *profile;
    enum grouping by;
    struct report_rows rows;
    size_t shown;
    int origin_width, execution_width; /* 0 for a column that is left out */
};

static bool names_functions(const struct report *report)
{
    return report->by == BY_FUNCTION || report->by == BY_LINE;
}

static void print_json_text(const char *key, const char *text)
{
    printf(", \"%s\": ", key);
    put_json_string(stdout, text);
}

static void print_json_amount(const char *prefix, struct amount amount, uint64_t whole)
{
    printf(", \"%s_samples\": %" PRIu64 ", \"%s_seconds\": %.6f, \"%s_percent\": %.3f", prefix,
           amount.samples, prefix, seconds_of(amount.weight), prefix, percent_of(amount.weight, whole));
}

static void print_json_function(const struct report *report, const struct report_row *row)
{
    const struct profile_function *function = row->function;
    print_json_text("origin", function->origin);
    printf(", \"named\": %s", function_is_named(function) ? "true" : "false");
    print_json_text("certainty", certainty_name(function->certainty));
    print_json_text("language", function->language);
    print_json_text("file", function->file);
    printf(", \"line\": %u, \"executions\": [", report->by == BY_LINE ? row->line : function->first_line);
    vec_each (way, &row->executions) {
        printf("%s{\"execution\": \"%s\"", way == row->executions.items ? "" : ", ",
               execution_name(way->execution));
        print_json_text("tier", way->tier);
        print_json_amount("total", way->total, report->profile->weight);
        putchar('}');
    }
    putchar(']');
}

static void print_json_row(const struct report *report, const struct report_row *row)
{
    printf("    {\"name\": ");
    put_json_string(stdout, row->name);
    if (names_functions(report))
        print_json_function(report, row);
    if (row->function)
        print_json_text("kind", function_kind_name(row->function->kind));
    else
        printf(", \"pid\": %u", row->pid);
    if (report->by == BY_THREAD)
        printf(", \"tid\": %u", row->tid);
    print_json_amount("self", row->spent.self, report->profile->weight);
    print_json_amount("total", row->spent.total, report->profile->weight);
    putchar('}');
}

static void print_json(const struct report *report)
{
    static const char *const groupings[] = {"function", "thread", "process", "origin", "line", "file"};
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

/* As "orders.py:12" or "libc.so.6". A long file loses its start. The caller frees it. */
static char *origin_text(const struct report *report, const struct report_row *row)
{
    char *text = function_place(row->function, report->by == BY_LINE ? row->line : row->function->first_line);
    if (!*row->function->file || strlen(text) <= COLUMN_LIMIT)
        return text;
    const char *end = text + strlen(text) - (COLUMN_LIMIT - strlen("..."));
    while ((*end & 0xc0) == 0x80)
        end++;
    char *cut = format_text("...%s", end);
    free(text);
    return cut;
}

/* How a source function mostly ran. */
static const char *execution_text(const struct report_row *row)
{
    const struct row_execution *way = row->executions.items;
    if (!*row->function->language)
        return "";
    return *way->tier && way->execution != EXECUTION_INLINED ? way->tier : execution_name(way->execution);
}

static void measure_columns(struct report *report)
{
    size_t origin = strlen("Origin"), execution = 0;
    for (size_t i = 0; i < report->shown; i++) {
        char *text = origin_text(report, &report->rows.items[i]);
        origin = MAX(origin, strlen(text));
        execution = MAX(execution, strlen(execution_text(&report->rows.items[i])));
        free(text);
    }
    report->origin_width = MIN(origin, COLUMN_LIMIT);
    report->execution_width = execution ? MIN(MAX(execution, strlen("Ran as")), COLUMN_LIMIT) : 0;
}

static void print_heading(const struct report *report)
{
    const struct profile *profile = report->profile;
    const struct recording *recording = &profile->recording;
    printf("%s\n%zu samples, %.2f s of CPU time (%s sampler", recording->command, profile->samples.count,
           seconds_of(profile->weight), recording->sampler);
    if (recording->dropped)
        printf(", %" PRIu64 " dropped", recording->dropped);
    printf(")\n\n%s   Self", colour(COLOUR_BOLD));
    if (names_functions(report)) {
        printf("    Total  Samples  %-*s", report->origin_width, report->by == BY_LINE ? "Line" : "Origin");
        if (report->execution_width)
            printf("  %-*s", report->execution_width, "Ran as");
        printf("  Function");
    } else if (report->by == BY_ORIGIN || report->by == BY_FILE) {
        printf("    Total  Samples  %s", report->by == BY_FILE ? "File" : "Origin");
    } else {
        printf("  Samples      PID%s", report->by == BY_THREAD ? "      TID  Thread" : "  Process");
    }
    printf("%s\n", colour(COLOUR_RESET));
}

static void print_row(const struct report *report, const struct report_row *row)
{
    uint64_t whole = report->profile->weight;
    printf("%6.2f%%", percent_of(row->spent.self.weight, whole));
    if (row->function)
        printf("  %6.2f%%", percent_of(row->spent.total.weight, whole));
    printf("  %7" PRIu64, row->spent.self.samples);
    if (!row->function) {
        printf("  %7u", row->pid);
    } else if (names_functions(report)) {
        char *origin = origin_text(report, row);
        printf("  %s%-*s", colour(COLOUR_DIM), report->origin_width, origin);
        if (report->execution_width)
            printf("  %-*s", report->execution_width, execution_text(row));
        fputs(colour(COLOUR_RESET), stdout);
        free(origin);
    }
    if (report->by == BY_THREAD)
        printf("  %7u", row->tid);
    bool is_programs = row->function && row->function->kind >= FUNCTION_INTERPRETED;
    printf("  %s%s%s\n", colour(is_programs ? COLOUR_GREEN : COLOUR_RESET), row->name, colour(COLOUR_RESET));
}

static void print_table(struct report *report)
{
    if (names_functions(report))
        measure_columns(report);
    print_heading(report);
    for (size_t i = 0; i < report->shown; i++)
        print_row(report, &report->rows.items[i]);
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
        {0, "by", OPTION_CHOICE, &by, GROUPINGS, "what a row is (function)"},
        {0, "sort", OPTION_CHOICE, &order, "self|total", "the order of the rows (self)"},
        {'n', "limit", OPTION_COUNT, &limit, "ROWS", "0 for all (40, but all with --json)"},
        {0, "json", OPTION_SWITCH, &json, NULL, "print JSON"},
        {0},
    };
    options_parse(&report_command, options, argc, argv);
    struct profile profile;
    input_load(&input, &profile);

    struct report report = {.profile = &profile, .by = by, .rows = rows_make(&profile, by, order)};
    if (limit == LIMIT_UNSET)
        limit = json ? 0 : TABLE_ROWS;
    report.shown = limit ? MIN(limit, report.rows.count) : report.rows.count;
    if (json)
        print_json(&report);
    else
        print_table(&report);
    profile_advise(&profile);
    rows_free(&report.rows);
    input_close(&input, &profile);
    return 0;
}

const struct command report_command = {
    .name = "report",
    .summary = "Show where the CPU time went",
    .details = "Self is the time in a function's own code, and Total adds what it called. The origin is\n"
               "the source file and line, or the file that the code is from, or [jit] for generated code.\n"
               "By line and by file, Self includes the native code that a line calls.\n",
    .examples = "  jitspy report\n"
                "  jitspy report --by line\n"
                "  jitspy report --by thread --from 5 --to 10\n"
                "  jitspy report -i ci.data --hints names.hints --json\n",
    .run = run,
};
