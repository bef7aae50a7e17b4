/* Prints a comparison for a terminal, for a CI job's summary, or for a program. */
#include "cli/diff/summary.h"

#include "cli/diff/sentences.h"
#include "cli/formats/escape.h"
#include "cli/terminal.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

struct change {
    uint64_t rank;
    const char *name, *word;
    struct pair pair;
    const char *scope; /* what the pair holds beyond the self time, or "" */
};

struct changes VEC(struct change);

static const char slower[] = "slower", faster[] = "faster";

static const struct finding *finding_of(const struct comparison *comparison, uint32_t row)
{
    vec_each (finding, &comparison->findings)
        if (finding->part.row == row)
            return finding;
    return NULL;
}

static const char *word_of_blame(const struct comparison *comparison)
{
    return comparison->outcome == OUTCOME_SLOWER ? slower : "unsure";
}

/* A row is "slower" only as part of a regression, so the table and the sentences agree. `explained` is its
 * self time in the findings' paths. */
static const char *word_for(const struct comparison *comparison, uint32_t row, struct pair explained)
{
    const struct merged *merged = &comparison->merged;
    struct pair self = merged->rows[row].self;
    double sigmas = pair_sigmas(self, comparison->drift), gain = pair_gain(self, comparison->drift);
    bool rose = sigmas > CLEAR_SIGMAS && pair_gain(self, 1) > 0;
    const char *blamed = word_of_blame(comparison);
    const struct finding *finding = finding_of(comparison, row);
    if (finding)
        return rose || 2 * gain > pair_gain(finding->part.time, comparison->drift) ? blamed : "noise";
    if (!rose)
        return sigmas < -CLEAR_SIGMAS && pair_gain(self, 1) < 0 ? faster : "noise";
    if (2 * pair_gain(explained, comparison->drift) > gain || finding_of(comparison, NO_ID))
        return blamed;
    if (comparison->moved[row])
        return "moved";
    bool is_minor = gain < row_least_gain(merged, row) ||
                    pair_gain(self, comparison->drift * (1 + comparison->experiment.slowdown)) <= 0;
    return is_minor ? "minor" : "noise";
}

/* Unless `self_only`, a finding's row has the time that it was judged by. */
static struct changes largest_changes(const struct comparison *comparison, size_t limit, bool self_only)
{
    const struct merged *merged = &comparison->merged;
    struct pair *explained = zeroed(merged_row_count(merged), sizeof *explained);
    for (uint32_t path = 0; path < merged->paths.count; path++)
        if (comparison->explained[path])
            pair_add(&explained[merged_stack(merged, path).frames[0]], merged->paths.items[path].time);
    struct changes changes = {0};
    for (uint32_t row = 0; row < merged_row_count(merged); row++) {
        struct change change = {0, merged_label(merged, row)->name, word_for(comparison, row, explained[row]),
                                merged->rows[row].self, ""};
        const struct finding *finding = finding_of(comparison, row);
        if (finding && !self_only) {
            const struct candidate *part = &finding->part;
            if (memcmp(&part->time, &change.pair, sizeof change.pair) != 0)
                change.scope = part->callee == NO_ID ? ", with callees" : ", in one callee";
            change.pair = part->time;
            change.word = word_of_blame(comparison);
        }
        change.rank = (UINT64_MAX >> !!finding) - (uint64_t)fabs(pair_gain(change.pair, 1));
        if (change.pair.side[BEFORE].samples || change.pair.side[AFTER].samples)
            must(vec_push(&changes, change));
    }
    free(explained);
    vec_sort(&changes, compare_leading_u64);
    changes.count = limit ? MIN(limit, changes.count) : changes.count;
    return changes;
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

static const char *time_name(const struct comparison *comparison)
{
    return profile_time_name(comparison->runs.items[0].profile);
}

static void print_totals(const struct comparison *comparison)
{
    const struct amount *whole = comparison->merged.whole.side;
    printf("%c%s: %.3f s before (%" PRIu64 " samples), %.3f s after (%" PRIu64 " samples), %s.\n",
           toupper(*time_name(comparison)), time_name(comparison) + 1, seconds_of(whole[BEFORE].weight),
           whole[BEFORE].samples, seconds_of(whole[AFTER].weight), whole[AFTER].samples,
           relative_change(comparison->merged.whole));
    const size_t *runs = comparison->experiment.design.runs;
    if (runs[BEFORE] + runs[AFTER] > SIDES)
        printf("Times are means of %zu runs before and %zu after.\n", runs[BEFORE], runs[AFTER]);
    /* A finding says itself what it puts down to the machine. */
    if (comparison->drift != 1 && !comparison->findings.count)
        printf("Most functions changed by %+.1f%%, which is put down to the machine.\n",
               100 * (comparison->drift - 1));
}

static void print_text(const struct comparison *comparison, const struct changes *changes)
{
    print_totals(comparison);
    printf("\n%s   Before      After     Change                   Function%s\n", colour(COLOUR_BOLD),
           colour(COLOUR_RESET));
    vec_each (change, changes) {
        const char *word = change->word;
        enum colour tone = word == slower ? COLOUR_RED : word == faster ? COLOUR_GREEN : COLOUR_DIM;
        printf("%7.3f s  %7.3f s  %s%+7.3f s %8s  %-6s%s  %s%s\n",
               seconds_of(change->pair.side[BEFORE].weight), seconds_of(change->pair.side[AFTER].weight),
               colour(tone), pair_gain(change->pair, 1) / SECOND, relative_change(change->pair), word,
               colour(COLOUR_RESET), change->name, change->scope);
    }
    putchar('\n');
    sentences_print(comparison, false);
}

static void print_markdown(const struct comparison *comparison, const struct changes *changes)
{
    printf("### %c%s by function\n\n", toupper(*time_name(comparison)), time_name(comparison) + 1);
    sentences_print(comparison, true);
    putchar('\n');
    print_totals(comparison);
    puts("\n| Function | Before | After | Change | Verdict |\n|---|--:|--:|--:|---|");
    vec_each (change, changes) {
        const char *emphasis = change->word == slower ? "**" : "";
        fputs("| ", stdout);
        put_markdown(stdout, change->name);
        fputs(change->scope, stdout);
        printf(" | %.3f s | %.3f s | %s | %s%s%s |\n", seconds_of(change->pair.side[BEFORE].weight),
               seconds_of(change->pair.side[AFTER].weight), relative_change(change->pair), emphasis,
               change->word, emphasis);
    }
}

static void print_json_pair(struct pair pair)
{
    printf("\"before_seconds\": %.6f, \"after_seconds\": %.6f, \"before_samples\": %" PRIu64
           ", \"after_samples\": %" PRIu64,
           seconds_of(pair.side[BEFORE].weight), seconds_of(pair.side[AFTER].weight),
           pair.side[BEFORE].samples, pair.side[AFTER].samples);
}

static void print_json_text(const char *lead, const char *text)
{
    fputs(lead, stdout);
    if (text && *text)
        put_json_string(stdout, text);
    else
        fputs("null", stdout);
}

static const char *name_or_null(const struct comparison *comparison, uint32_t row)
{
    return row == NO_ID ? NULL : merged_label(&comparison->merged, row)->name;
}

static void print_json_finding(const struct comparison *comparison, const struct finding *finding)
{
    const struct candidate *part = &finding->part;
    const struct verdict *verdict = &part->verdict;
    struct profile_function function = {0};
    if (part->row != NO_ID)
        function = *merged_label(&comparison->merged, part->row);
    print_json_text("{\"name\": ", function.name);
    print_json_text(", \"file\": ", function.file);
    printf(", \"line\": %u", function.first_line);
    print_json_text(", \"caller\": ", name_or_null(comparison, finding->caller));
    print_json_text(", \"callee\": ", name_or_null(comparison, finding->callee));
    fputs(", ", stdout);
    print_json_pair(part->time);
    printf(", \"with_callees\": %s, \"change_percent\": %.2f, \"low_percent\": %.2f, \"high_percent\": %.2f, "
           "\"noise_percent\": %.2f}",
           part->with_callees ? "true" : "false", 100 * verdict->change, 100 * verdict->low,
           100 * verdict->high, 100 * verdict->noise);
}

static void print_json_findings(const struct comparison *comparison, const char *key, enum outcome outcome)
{
    printf("  \"%s\": [", key);
    for (size_t i = 0; comparison->outcome == outcome && i < comparison->findings.count; i++) {
        printf("%s\n    ", i ? "," : "");
        print_json_finding(comparison, &comparison->findings.items[i]);
    }
    printf("\n  ],\n");
}

static void print_json(const struct comparison *comparison, const struct changes *changes)
{
    static const char *const outcomes[] = {"passed", "undecided", "slower"};
    const size_t *runs = comparison->experiment.design.runs;
    printf("{\n  \"version\": 1,\n  \"outcome\": \"%s\",\n  ", outcomes[comparison->outcome]);
    print_json_pair(comparison->merged.whole);
    printf(
        ",\n  \"before_runs\": %zu, \"after_runs\": %zu, \"runs_needed\": %zu,\n  \"drift_percent\": %.2f,\n",
        runs[BEFORE], runs[AFTER], comparison->runs_needed, 100 * (comparison->drift - 1));
    print_json_findings(comparison, "regressions", OUTCOME_SLOWER);
    print_json_findings(comparison, "undecided", OUTCOME_UNDECIDED);
    printf("  \"rows\": [");
    vec_each (change, changes) {
        printf("%s\n    {\"name\": ", change == changes->items ? "" : ",");
        put_json_string(stdout, change->name);
        printf(", \"verdict\": \"%s\", ",
               change->word == slower || change->word == faster ? change->word : "noise");
        print_json_pair(change->pair);
        putchar('}');
    }
    printf("\n  ]\n}\n");
}

void summary_print(const struct comparison *comparison, enum summary_style style, size_t limit)
{
    struct changes changes = largest_changes(comparison, limit, style == SUMMARY_JSON);
    if (style == SUMMARY_JSON)
        print_json(comparison, &changes);
    else if (style == SUMMARY_MARKDOWN)
        print_markdown(comparison, &changes);
    else
        print_text(comparison, &changes);
    vec_free(&changes);
}
