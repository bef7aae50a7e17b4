/* Lists the lines of a source function, with their text where the file is as it was. */
#include "cli/formats/listing.h"

#include "cli/profile/rows.h"
#include "cli/profile/sources.h"
#include "cli/terminal.h"

#include <inttypes.h>

enum {
    CONTEXT = 3,         /* lines around a sampled one */
    WHOLE_FUNCTION = 60, /* a function that spans more lines is shown only around its samples */
    TAB_WIDTH = 4,
    LONGEST_TEXT = 160, /* bytes: a minified program is one line */
};

struct source_listing {
    struct report_rows rows; /* the function's, by line */
    uint64_t weight;
    struct contents text;
};

static int compare_lines(const void *left, const void *right)
{
    const struct report_row *a = left, *b = right;
    return (a->line > b->line) - (a->line < b->line);
}

static void print_text(struct text line)
{
    int indent = 0;
    for (size_t i = 0; i < line.size && (line.at[i] == ' ' || line.at[i] == '\t'); i++)
        indent += line.at[i] == ' ' ? 1 : TAB_WIDTH - indent % TAB_WIDTH;
    line = text_trim(line);
    size_t size = MIN(line.size, LONGEST_TEXT);
    while (size && size < line.size && (line.at[size] & 0xc0) == 0x80)
        size--;
    struct bytes clean = {0};
    must(name_clean(&clean, (struct text){line.at, size}));
    if (size)
        printf("  %*s%s%s", MIN(indent, LONGEST_TEXT), "", (char *)clean.items,
               size < line.size ? "..." : "");
    vec_free(&clean);
}

/* `row` is NULL for a line with no samples. */
static void print_line(const struct source_listing *listing, const struct report_row *row, uint32_t number,
                       struct text text)
{
    listing_print_share(row ? row->spent.self : (struct amount){0}, listing->weight);
    if (row)
        printf("  %6.2f%%", percent_of(row->spent.total.weight, listing->weight));
    printf("%*s", row ? 0 : 9, "");
    if (number)
        printf("  %5u", number);
    else
        printf("  %5s", "?");
    print_text(text);
    printf("%s\n", colour(COLOUR_RESET));
}

static void print_with_text(const struct source_listing *listing, uint32_t first_line, bool all)
{
    const struct report_row *next = listing->rows.items, *end = next + listing->rows.count;
    if (!next->line)
        print_line(listing, next++, 0, text_of(""));
    uint32_t first = first_line ? MIN(first_line, next->line) : next->line, last = end[-1].line;
    uint32_t sampled = 0, printed = 0;
    bool whole = all || last - first < WHOLE_FUNCTION;
    struct text rest = {(const char *)listing->text.bytes, listing->text.size}, line;
    for (uint32_t number = 1; rest.size && number <= (uint64_t)last + CONTEXT; number++) {
        if (!text_next_line(&rest, &line)) {
            line = rest;
            rest.size = 0;
        }
        const struct report_row *row = next < end && next->line == number ? next++ : NULL;
        sampled = row ? number : sampled;
        bool is_near =
            (sampled && number - sampled <= CONTEXT) || (next < end && next->line - number <= CONTEXT);
        if (number < (first_line ? first : 0) || !(is_near || number == first || (whole && number > first)))
            continue;
        if (printed && printed + 1 < number)
            printf("%34s%s... %u lines with no samples; --all shows them%s\n", "", colour(COLOUR_DIM),
                   number - printed - 1, colour(COLOUR_RESET));
        print_line(listing, row, printed = number, line);
    }
    for (; next < end; next++)
        print_line(listing, next, next->line, text_of(""));
}

bool listing_print_source(struct listing_request request)
{
    const struct profile *profile = request.profile;
    const struct profile_function *function = profile_function(profile, request.function);
    struct report_rows all = rows_make(profile, BY_LINE, ORDER_SELF);
    struct source_listing listing = {0};
    vec_each (row, &all)
        if (row->function == function)
            must(vec_push(&listing.rows, *row));
    vec_sort(&listing.rows, compare_lines);
    bool has_lines = listing.rows.count && listing.rows.items[listing.rows.count - 1].line;
    if (has_lines) {
        struct time_spent *spent = profile_tally(profile, NULL, profile_function_count(profile));
        listing.weight = spent[request.function].total.weight;
        free(spent);
        const char *why = sources_read(profile, function->file, &listing.text);
        if (why)
            say("%s %s, so its text is not shown", function->file, why);
        printf("\n%s, on the stack in %.2f%% of the profile\n%s   Self  Samples    Total   Line%s\n",
               function->file, percent_of(listing.weight, profile->weight), colour(COLOUR_BOLD),
               colour(COLOUR_RESET));
        print_with_text(&listing, function->first_line, request.all);
        contents_free(&listing.text);
    }
    vec_free(&listing.rows);
    rows_free(&all);
    return has_lines;
}
