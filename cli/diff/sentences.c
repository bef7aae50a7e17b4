/* Which function, where, by how much, how sure, and under which caller. */
#include "cli/diff/sentences.h"

#include "cli/formats/escape.h"
#include "cli/terminal.h"

#include <math.h>

static void print_name(const char *name, bool markdown)
{
    if (markdown)
        put_markdown_in_prose(stdout, name);
    else
        fputs(name, stdout);
}

static void print_function(const struct comparison *comparison, const char *lead, uint32_t row, bool markdown)
{
    const struct profile_function *function = merged_label(&comparison->merged, row);
    fputs(lead, stdout);
    print_name(function->name, markdown);
    if (!*function->file)
        return;
    char *place = function_place(function, function->first_line);
    if (!strstr(function->name, place)) {
        fputs(" at ", stdout);
        print_name(place, markdown);
    }
    free(place);
}

static void print_amount(const struct candidate *part)
{
    const struct verdict *verdict = &part->verdict;
    if (!part->time.side[BEFORE].samples)
        printf(" is new, and takes %.3f s%s", seconds_of(part->time.side[AFTER].weight),
               verdict->slower ? ", more than the code that is gone." : ", which may be noise.");
    else if (verdict->slower)
        printf(" is %.0f%% slower (95%% interval: %+.0f%% to %+.0f%%; noise explains up to %.0f%%).",
               100 * verdict->change, 100 * verdict->low, 100 * verdict->high, 100 * verdict->noise);
    else
        printf(" changed by %+.0f%%, but noise explains up to %.0f%%.", 100 * verdict->change,
               100 * verdict->noise);
}

/* Says why the change may not be the ratio of the times. */
static void print_times(const struct candidate *part)
{
    if (!part->time.side[BEFORE].samples)
        return;
    printf("\n  It went from %.3f s to %.3f s", seconds_of(part->time.side[BEFORE].weight),
           seconds_of(part->time.side[AFTER].weight));
    double machine = 100 * (part->verdict.machine - 1);
    if (fabs(machine) >= 0.5)
        printf(", with the machine taken to be %.0f%% %s", fabs(machine), machine > 0 ? "slower" : "faster");
    putchar('.');
}

static void print_finding(const struct comparison *comparison, const struct finding *finding, bool markdown)
{
    const struct candidate *part = &finding->part;
    printf(markdown ? "- **%s:** " : "%s: ", part->verdict.slower ? "Regression" : "Cannot decide");
    if (part->row == NO_ID)
        fputs("the whole program", stdout);
    else
        print_function(comparison, "", part->row, markdown);
    if (part->callee != NO_ID)
        print_function(comparison, ", in its calls to ", part->callee, markdown);
    fputs(part->callee != NO_ID ? "," : part->with_callees ? ", with what it calls," : "", stdout);
    print_amount(part);
    print_times(part);
    bool has_callee = part->callee == NO_ID && finding->callee != NO_ID;
    if (has_callee || finding->caller != NO_ID) {
        fputs("\n  The added time is mostly", stdout);
        if (has_callee)
            print_function(comparison, " in its calls to ", finding->callee, markdown);
        if (finding->caller != NO_ID)
            print_function(comparison, has_callee ? ", under " : " under ", finding->caller, markdown);
        putchar('.');
    }
    putchar('\n');
}

static void print_pass(const struct comparison *comparison)
{
    double limit = 100 * comparison->experiment.slowdown, ruled_out = ceil(100 * comparison->ruled_out);
    printf("No function that matters is more than %g%% slower, beyond noise.\n", limit);
    if (ruled_out > limit)
        printf("Noise could hide up to %.0f%%, and more in a function with under %g%% of the time.\n",
               ruled_out, 100 * LARGE_SHARE);
}

static void print_remedy(const struct comparison *comparison, bool markdown)
{
    bool alternated = comparison->experiment.design.alternated;
    size_t runs = comparison->runs_needed, longer = (runs + MOST_RUNS - 1) / MOST_RUNS;
    printf("%sAbout %zu runs of each version", markdown ? "\n" : "", runs / longer);
    if (longer > 1)
        printf(", %zu times as long and", longer);
    printf(" in alternation should decide it: %s ", alternated ? "raise" : "use");
    print_name(alternated ? "--budget" : "jitspy compare", markdown);
    puts(".");
}

void sentences_print(const struct comparison *comparison, bool markdown)
{
    vec_each (finding, &comparison->findings)
        print_finding(comparison, finding, markdown);
    if (comparison->outcome == OUTCOME_PASSED)
        print_pass(comparison);
    if (comparison->outcome != OUTCOME_UNDECIDED)
        return;
    if (!comparison->findings.count)
        printf("%s no function looks slower, but noise could hide up to %.0f%%.\n",
               markdown ? "**Cannot decide:**" : "Cannot decide:", 100 * comparison->ruled_out);
    print_remedy(comparison, markdown);
}
