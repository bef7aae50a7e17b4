/* jitspy report: where the time went, as a table or as JSON. */
#include "cli/commands/input.h"
#include "cli/formats/escape.h"
#include "cli/profile/advice.h"
#include "cli/profile/calls.h"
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
    size_t limit;
    struct function_calls *calls;      /* of the only row, or NULL */
    int origin_width, execution_width; /* 0 for a column that is left out */
};

static bool names_functions(const struct report *report)
{
    return report->by == BY_FUNCTION || report->by == BY_LINE;
}

static size_t count_shown(const struct report *report, const struct report_rows *rows)
{
    return report->limit ? MIN(report->limit, rows->count) : rows->count;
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
    if (row->is_guessed)
        printf(", \"guessed\": true");
    if (report->by == BY_THREAD)
        printf(", \"tid\": %u", row->tid);
    print_json_amount("self", row->spent.self, report->profile->weight);
    print_json_amount("total", row->spent.total, report->profile->weight);
    putchar('}');
}

static void print_json_rows(const struct report *report, const char *key, const struct report_rows *rows)
{
    printf(",\n  \"%s\": [", key);
    for (size_t i = 0; i < count_shown(report, rows); i++) {
        puts(i ? "," : "");
        print_json_row(report, &rows->items[i]);
    }
    printf("\n  ]");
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
           ",\n  \"cpu_seconds\": %.6f,\n  \"waiting_seconds\": %.6f,\n"
           "  \"duration_seconds\": %.6f,\n  \"by\": \"%s\"",
           profile->recording.frequency, profile->samples.count, profile->recording.dropped,
           seconds_of(profile->weight - profile->waiting), seconds_of(profile->waiting),
           seconds_of(profile->duration), groupings[report->by]);
    print_json_rows(report, "rows", &report->rows);
    if (report->calls) {
        print_json_rows(report, "callers", &report->calls->callers);
        print_json_rows(report, "callees", &report->calls->callees);
    }
    printf("\n}\n");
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
    if (!*row->function->language || !way)
        return "";
    return *way->tier && way->execution != EXECUTION_INLINED ? way->tier : execution_name(way->execution);
}

static void widen_columns(struct report *report, const struct report_rows *rows)
{
    size_t origin = MAX((size_t)report->origin_width, strlen("Origin")), execution = report->execution_width;
    for (size_t i = 0; i < count_shown(report, rows); i++) {
        char *text = origin_text(report, &rows->items[i]);
        origin = MAX(origin, strlen(text));
        execution = MAX(execution, strlen(execution_text(&rows->items[i])));
        free(text);
    }
    report->origin_width = MIN(origin, COLUMN_LIMIT);
    report->execution_width = execution ? MIN(MAX(execution, strlen("Ran as")), COLUMN_LIMIT) : 0;
}

static void print_heading(const struct report *report)
{
    const struct profile *profile = report->profile;
    const struct recording *recording = &profile->recording;
    printf("%s\n%zu samples, %.2f s of %s (%s sampler", recording->command, profile->samples.count,
           seconds_of(profile->weight), profile_time_name(profile), recording->sampler);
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
    printf("  %s%s%s%s\n", colour(is_programs ? COLOUR_GREEN : COLOUR_RESET), row->name, colour(COLOUR_RESET),
           row->is_guessed ? " " GUESSED_NAME : "");
}

static void print_rows(const struct report *report, const struct report_rows *rows)
{
    size_t shown = count_shown(report, rows);
    for (size_t i = 0; i < shown; i++)
        print_row(report, &rows->items[i]);
    if (shown < rows->count)
        printf("%s... and %zu more; --limit 0 shows all%s\n", colour(COLOUR_DIM), rows->count - shown,
               colour(COLOUR_RESET));
}

static void print_calls(const struct report *report, const char *title, const struct report_rows *rows)
{
    printf("\n%s%s%s%s\n", colour(COLOUR_BOLD), title, colour(COLOUR_RESET), rows->count ? "" : " nothing");
    print_rows(report, rows);
}

static void print_table(struct report *report)
{
    if (names_functions(report))
        widen_columns(report, &report->rows);
    if (report->calls) {
        widen_columns(report, &report->calls->callers);
        widen_columns(report, &report->calls->callees);
    }
    print_heading(report);
    print_rows(report, &report->rows);
    if (report->calls) {
        print_calls(report, "Called by:", &report->calls->callers);
        print_calls(report, "Calls:", &report->calls->callees);
    }
}

/* Leaves that function's row alone, and returns its number. */
static uint32_t keep_hottest_match(struct report *report, const char *name)
{
    const struct profile_function *functions = profile_function(report->profile, 0);
    bool *matches = profile_match(report->profile, name);
    struct report_rows others = report->rows;
    size_t count = 0;
    report->rows = (struct report_rows){0};
    rows_sort(&others, ORDER_TOTAL);
    vec_each (row, &others)
        if (matches[row->function - functions] && !count++) {
            must(vec_push(&report->rows, *row));
            row->executions = (struct row_executions){0};
        }
    rows_free(&others);
    free(matches);
    if (!report->rows.count)
        fail("no function that matches '%s' is on a selected stack; plumbing is shown with --frames all",
             name);
    if (count > 1)
        say("%zu functions match '%s'; this is the hottest. Pick another by its whole name, or as FILE:LINE",
            count, name);
    return report->rows.items[0].function - functions;
}

static int run(int argc, char **argv)
{
    struct input input = {0};
    int by = BY_FUNCTION, order = ORDER_SELF;
    unsigned limit = LIMIT_UNSET;
    bool json = false;
    const char *function = NULL;
    const struct option_row options[] = {
        INPUT_OPTIONS(input),
        {0, "by", OPTION_CHOICE, &by, GROUPINGS, "what a row is (function)"},
        {0, "sort", OPTION_CHOICE, &order, "self|total", "the order of the rows (self)"},
        {0, "calls", OPTION_TEXT, &function, "NAME", "show this function's callers and callees"},
        {'n', "limit", OPTION_COUNT, &limit, "ROWS", "0 for all (40, but all with --json)"},
        {0, "json", OPTION_SWITCH, &json, NULL, "print JSON"},
        {0},
    };
    options_parse(&report_command, options, argc, argv);
    if (function && by != BY_FUNCTION)
        misuse("--calls shows functions, and takes no other --by");
    struct profile profile;
    input_load(&input, &profile);

    struct report report = {.profile = &profile, .by = by, .rows = rows_make(&profile, by, order)};
    report.limit = limit != LIMIT_UNSET ? limit : json ? 0 : TABLE_ROWS;
    struct function_calls calls = {0};
    if (function) {
        calls = calls_make(&profile, keep_hottest_match(&report, function));
        report.calls = &calls;
    }
    if (json)
        print_json(&report);
    else
        print_table(&report);
    profile_advise(&profile);
    calls_free(&calls);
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
                "  jitspy report --calls Orders.parse\n"
                "  jitspy report --by thread --from 5 --to 10\n"
                "  jitspy report -i ci.data --hints names.hints --json\n",
    .run = run,
};
