/* Prints a comparison for a terminal, for a CI job's summary, or for a program. */
#include "cli/diff/summary.h"

#include "cli/formats/escape.h"
#include "cli/terminal.h"

#include <inttypes.h>
#include <math.h>

/* A change of fewer standard deviations is shown as noise. */
#define CLEAR_SIGMAS 3.0

struct change {
    uint64_t rank;
    const char *name;
    struct pair pair;
    bool is_finding;
};

struct changes VEC(struct change);

static struct changes largest_changes(const struct comparison *comparison, size_t limit)
{
    struct changes changes = {0};
    for (uint32_t row = 0; row < comparison->labels.count; row++) {
        struct change change = {.name = comparison->labels.items[row].name, .pair = comparison->rows[row]};
        vec_each (finding, &comparison->findings)
            change.is_finding |= finding->row == row && !finding->with_callees;
        change.rank = (UINT64_MAX >> change.is_finding) - (uint64_t)fabs(pair_gain(change.pair, 1));
        if (change.pair.side[BEFORE].samples || change.pair.side[AFTER].samples)
            must(vec_push(&changes, change));
    }
    vec_sort(&changes, compare_leading_u64);
    changes.count = limit ? MIN(limit, changes.count) : changes.count;
    return changes;
}

static const char *direction(const struct comparison *comparison, const struct change *change)
{
    double sigmas = pair_sigmas(change->pair, comparison->drift), gain = pair_gain(change->pair, 1);
    if (change->is_finding || (sigmas > CLEAR_SIGMAS && gain > 0))
        return "slower";
    return sigmas < -CLEAR_SIGMAS && gain < 0 ? "faster" : "noise";
}

/* Valid until the next call. */
static const char *relative_change(struct pair pair)
{
    static char text[32];
    if (is_one_sided(pair))
        return pair.side[BEFORE].samples ? "gone" : "new";
    snprintf(text, sizeof text, "%+.1f%%",
             percent_of(pair.side[AFTER].weight, pair.side[BEFORE].weight) - 100);
    return text;
}

static void print_totals(const struct comparison *comparison)
{
    const struct amount *whole = comparison->whole.side;
    printf("CPU time: %.3f s before (%" PRIu64 " samples), %.3f s after (%" PRIu64 " samples), %s.\n",
           seconds_of(whole[BEFORE].weight), whole[BEFORE].samples, seconds_of(whole[AFTER].weight),
           whole[AFTER].samples, relative_change(comparison->whole));
    if (comparison->drift != 1)
        printf("Most functions changed by %+.1f%%, which is put down to the machine.\n",
               100 * (comparison->drift - 1));
}

static void print_findings(const struct comparison *comparison, bool markdown)
{
    vec_each (finding, &comparison->findings) {
        fputs(markdown ? "- **Regression:** " : "Regression: ", stdout);
        if (finding->row == NO_ID)
            fputs("the whole program", stdout);
        else if (markdown)
            put_markdown(stdout, comparison->labels.items[finding->row].name);
        else
            fputs(comparison->labels.items[finding->row].name, stdout);
        fputs(finding->with_callees ? ", with what it calls," : "", stdout);
        if (finding->row != NO_ID && !finding->with_callees && is_one_sided(comparison->rows[finding->row]))
            puts(" is new, and takes more time than the code that is gone.");
        else
            printf(" is %.0f%% slower; noise explains up to %.0f%%.\n", 100 * finding->verdict.change,
                   100 * finding->verdict.noise);
    }
    if (!comparison->findings.count)
        printf("No function is more than %g%% slower, beyond noise.\n", 100 * comparison->limits.slowdown);
}

static void print_text(const struct comparison *comparison, const struct changes *changes)
{
    print_totals(comparison);
    printf("\n%s   Before      After     Change                   Function%s\n", colour(COLOUR_BOLD),
           colour(COLOUR_RESET));
    vec_each (change, changes) {
        const char *word = direction(comparison, change);
        enum colour tone = *word == 's' ? COLOUR_RED : *word == 'f' ? COLOUR_GREEN : COLOUR_DIM;
        printf("%7.3f s  %7.3f s  %s%+7.3f s %8s  %-6s%s  %s\n", seconds_of(change->pair.side[BEFORE].weight),
               seconds_of(change->pair.side[AFTER].weight), colour(tone), pair_gain(change->pair, 1) / SECOND,
               relative_change(change->pair), word, colour(COLOUR_RESET), change->name);
    }
    putchar('\n');
    print_findings(comparison, false);
}

static void print_markdown(const struct comparison *comparison, const struct changes *changes)
{
    puts("### CPU time by function\n");
    print_findings(comparison, true);
    putchar('\n');
    print_totals(comparison);
    puts("\n| Function | Before | After | Change | Verdict |\n|---|--:|--:|--:|---|");
    vec_each (change, changes) {
        const char *emphasis = change->is_finding ? "**" : "";
        fputs("| ", stdout);
        put_markdown(stdout, change->name);
        printf(" | %.3f s | %.3f s | %s | %s%s%s |\n", seconds_of(change->pair.side[BEFORE].weight),
               seconds_of(change->pair.side[AFTER].weight), relative_change(change->pair), emphasis,
               direction(comparison, change), emphasis);
    }
}

static void print_json_pair(struct pair pair)
{
    printf("\"before_seconds\": %.6f, \"after_seconds\": %.6f, \"before_samples\": %" PRIu64
           ", \"after_samples\": %" PRIu64,
           seconds_of(pair.side[BEFORE].weight), seconds_of(pair.side[AFTER].weight),
           pair.side[BEFORE].samples, pair.side[AFTER].samples);
}

static void print_json(const struct comparison *comparison, const struct changes *changes)
{
    printf("{\n  \"version\": 1,\n  ");
    print_json_pair(comparison->whole);
    printf(",\n  \"drift_percent\": %.2f,\n  \"regressions\": [", 100 * (comparison->drift - 1));
    vec_each (finding, &comparison->findings) {
        printf("%s\n    {\"name\": ", finding == comparison->findings.items ? "" : ",");
        if (finding->row == NO_ID)
            fputs("null", stdout);
        else
            put_json_string(stdout, comparison->labels.items[finding->row].name);
        printf(", \"with_callees\": %s, \"change_percent\": %.2f, \"noise_percent\": %.2f}",
               finding->with_callees ? "true" : "false", 100 * finding->verdict.change,
               100 * finding->verdict.noise);
    }
    printf("\n  ],\n  \"rows\": [");
    vec_each (change, changes) {
        printf("%s\n    {\"name\": ", change == changes->items ? "" : ",");
        put_json_string(stdout, change->name);
        printf(", \"verdict\": \"%s\", ", direction(comparison, change));
        print_json_pair(change->pair);
        putchar('}');
    }
    printf("\n  ]\n}\n");
}

void summary_print(const struct comparison *comparison, enum summary_style style, size_t limit)
{
    struct changes changes = largest_changes(comparison, limit);
    if (style == SUMMARY_JSON)
        print_json(comparison, &changes);
    else if (style == SUMMARY_MARKDOWN)
        print_markdown(comparison, &changes);
    else
        print_text(comparison, &changes);
    vec_free(&changes);
}
