/* Lays out a call tree as rectangles, and embeds flame.js to zoom and search them. The root is on top, as one
 * deep stack would otherwise fill the first screen with nothing. */
#include "cli/formats/flame.h"

#include "cli/formats/escape.h"
#include "cli/formats/label.h"
#include "cli/terminal.h"
#include "hash.h"

#include <inttypes.h>
#include <math.h>

/* In pixels. flame.js lays frames out again in the same way. */
enum { WIDTH = 1200, MARGIN = 10, HEADER = 82, ROW = 17, PADDING = 3, TITLE_LETTERS = 100 };
#define LETTER_WIDTH 7.25

__asm__(".pushsection .rodata\n"
        ".hidden flame_script\n.globl flame_script\n"
        "flame_script: .incbin \"cli/formats/flame.js\"\n.byte 0\n"
        ".popsection");
extern const char flame_script[];

struct tint {
    int hue, lightness;
};

struct legend_entry {
    const char *text;
    struct tint tint;
};

static const struct tint by_kind[SHOWN_KINDS] = {
    [SHOWN_OTHER] = {-1, 80},        [SHOWN_COMPILED] = {125, 66}, [SHOWN_INLINED] = {80, 78},
    [SHOWN_INTERPRETED] = {185, 68}, [SHOWN_NATIVE] = {22, 70},    [SHOWN_RUNTIME] = {50, 68},
    [SHOWN_WAITING] = {235, 84},
};

enum { SAME, SLOWER, FASTER };
static const struct legend_entry by_change[] = {
    [SAME] = {"within noise", {-1, 88}}, [SLOWER] = {"slower", {0, 64}}, [FASTER] = {"faster", {215, 64}}};

static void put_fill(FILE *out, struct tint tint)
{
    int saturation = tint.hue < 0 ? 0 : tint.hue > 60 && tint.hue < 200 ? 52 : 88; /* full green glares */
    fprintf(out, "fill=\"hsl(%d,%d%%,%d%%)\"", MAX(tint.hue, 0), saturation, tint.lightness);
}

/* Neighbours differ a little, and a function has one colour everywhere. */
static struct tint tint_by_kind(const struct node *node, const struct profile_function *label)
{
    struct tint tint = by_kind[node->kind];
    uint64_t hash = hash_bytes(label->name, strlen(label->name));
    if (tint.hue >= 0)
        tint = (struct tint){tint.hue - 5 + (int)(hash % 11), tint.lightness - 4 + (int)(hash / 11 % 11)};
    return tint;
}

/* Twice or half the time has the full colour. */
static struct tint tint_by_change(const struct node *node, double drift)
{
    enum { NOISE_SIGMAS = 2 };
    struct amount before = node->total[BEFORE], after = node->total[AFTER];
    double expected = (double)before.weight * drift, change = (double)after.weight - expected;
    double noise = ((double)after.weight + expected) / sqrt((double)(before.samples + after.samples));
    if (fabs(change) <= NOISE_SIGMAS * noise)
        return by_change[SAME].tint;
    struct tint tint = by_change[change > 0 ? SLOWER : FASTER].tint;
    double strength = MIN(1, 2 * fabs(change) / MAX((double)after.weight, expected));
    tint.lightness += (int)((1 - strength) * (by_change[SAME].tint.lightness - tint.lightness));
    return tint;
}

static void put_fitted(FILE *out, const char *text, size_t telling_start, int room)
{
    char *fitted = label_fit(text, telling_start, MAX(room, 0));
    put_xml(out, fitted);
    free(fitted);
}

static void put_place(FILE *out, const struct node *node, const struct profile_function *label)
{
    fputs(", in ", out);
    put_xml(out, *label->file ? label->file : label->origin);
    if (label->first_line)
        fprintf(out, ":%u", label->first_line);
    if (node->line)
        fprintf(out, ", longest at line %u", node->line);
}

static void put_tooltip(FILE *out, const struct flame *flame, uint32_t id)
{
    const struct node *node = &flame->tree->nodes.items[id];
    const struct profile_function *label = tree_label(flame->tree, id);
    struct amount total = node->total[AFTER], before = node->total[BEFORE];
    fputs("<title>", out);
    put_xml(out, label->name);
    fprintf(out, "\n%.2f%%, %.3f s, %" PRIu64 " sample%s",
            percent_of(total.weight, flame->tree->nodes.items[0].total[AFTER].weight),
            seconds_of(total.weight), total.samples, total.samples == 1 ? "" : "s");
    if (flame->drift && before.weight)
        fprintf(out, "; was %.3f s (%+.1f%%)", seconds_of(before.weight),
                percent_of(total.weight, before.weight) - 100);
    else if (flame->drift)
        fputs("; new", out);
    if (*label->origin)
        put_place(out, node, label);
    if (node->inlined)
        fprintf(out, ", inlined for %.0f%% of that time", percent_of(node->inlined, total.weight));
    fputs("</title>", out);
}

static void put_frame(FILE *out, const struct flame *flame, uint32_t id, uint64_t left)
{
    const struct node *node = &flame->tree->nodes.items[id];
    const struct profile_function *label = tree_label(flame->tree, id);
    double whole = (double)flame->tree->nodes.items[0].total[AFTER].weight;
    double start = (double)left / whole, share = (double)node->total[AFTER].weight / whole;
    double x = MARGIN + start * (WIDTH - 2 * MARGIN), width = share * (WIDTH - 2 * MARGIN);
    size_t telling = label_telling_start(label->name);
    int y = HEADER + (int)node->depth * ROW;
    fprintf(out, "<g class=\"%s\" data-at=\"%.8f %.8f %u %zu\">", frame_kind_name(node->kind), start, share,
            node->depth, telling);
    put_tooltip(out, flame, id);
    fprintf(out, "<rect x=\"%.1f\" y=\"%d\" width=\"%.2f\" height=\"%d\" ", x, y, width, ROW - 1);
    put_fill(out, flame->drift ? tint_by_change(node, flame->drift) : tint_by_kind(node, label));
    fprintf(out, "/><text x=\"%.1f\" y=\"%d\">", x + PADDING, y + ROW - 5);
    put_fitted(out, label->name, telling, (int)((width - 2 * PADDING) / LETTER_WIDTH));
    fputs("</text></g>\n", out);
}

static uint64_t least_weight_shown(const struct tree *tree)
{
    if (tree->nodes.count <= FLAME_FRAMES)
        return 1;
    uint64_t *weights = zeroed(tree->nodes.count, sizeof *weights);
    for (size_t i = 0; i < tree->nodes.count; i++)
        weights[i] = tree->nodes.items[i].total[AFTER].weight;
    qsort(weights, tree->nodes.count, sizeof *weights, compare_leading_u64);
    uint64_t least = weights[tree->nodes.count - FLAME_FRAMES - 1] + 1;
    free(weights);
    return least;
}

static void put_frames(FILE *out, const struct flame *flame, uint64_t least)
{
    const struct tree *tree = flame->tree;
    uint64_t free_from[PROFILE_MAX_DEPTH + 3] = {0}; /* at each depth */
    uint32_t id = 0;
    bool shown;
    fputs("<g id=\"frames\">\n", out);
    do {
        const struct node *node = &tree->nodes.items[id];
        shown = node->total[AFTER].weight >= least;
        if (shown)
            put_frame(out, flame, id, free_from[node->depth]);
        free_from[node->depth + 1] = free_from[node->depth];
        free_from[node->depth] += node->total[AFTER].weight;
    } while ((id = tree_next(tree, id, shown)));
    fputs("</g>\n", out);
}

/* Returns where the next one goes. */
static int put_legend_entry(FILE *out, int x, struct legend_entry entry)
{
    fprintf(out, "<rect x=\"%d\" y=\"38\" width=\"12\" height=\"12\" ", x);
    put_fill(out, entry.tint);
    fprintf(out, "/><text class=\"legend\" x=\"%d\" y=\"48\">%s</text>\n", x + 17, entry.text);
    return x + 30 + (int)(LETTER_WIDTH * (double)strlen(entry.text));
}

/* The legend has the kinds that are drawn. */
static void put_header(FILE *out, const struct flame *flame, uint64_t least)
{
    fprintf(out, "<text id=\"title\" x=\"%d\" y=\"24\">", MARGIN);
    put_fitted(out, flame->title, 0, TITLE_LETTERS);
    fprintf(out,
            "</text>\n<text id=\"caption\" x=\"100%%\" dx=\"-%d\" y=\"24\" text-anchor=\"end\">%s</text>\n",
            MARGIN, flame->caption ?: "");
    int x = MARGIN;
    for (size_t i = COUNT_OF(by_change); flame->drift && i--;)
        x = put_legend_entry(out, x, by_change[i]);
    bool is_drawn[SHOWN_KINDS] = {0};
    vec_each (node, &flame->tree->nodes)
        is_drawn[node->kind] |= !flame->drift && node->depth && node->total[AFTER].weight >= least;
    for (int i = 1; i <= SHOWN_KINDS; i++) {
        enum frame_kind_shown kind = i % SHOWN_KINDS; /* "other" comes last */
        if (is_drawn[kind])
            x = put_legend_entry(out, x, (struct legend_entry){frame_kind_name(kind), by_kind[kind]});
    }
}

void flame_write(FILE *out, const struct flame *flame)
{
    uint64_t least = least_weight_shown(flame->tree);
    uint32_t rows = 1;
    vec_each (node, &flame->tree->nodes)
        if (node->total[AFTER].weight >= least)
            rows = MAX(rows, node->depth + 1);
    int height = HEADER + (int)rows * ROW + MARGIN;
    fprintf(
        out,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\">\n"
        "<style>\n"
        "text { font: 12px 'DejaVu Sans Mono', Menlo, Consolas, monospace; fill: #111; white-space: pre }\n"
        "#title { font-size: 16px; font-weight: bold }\n"
        "#frames g { cursor: pointer }\n"
        "#frames g:hover rect { stroke: #111 }\n"
        "#frames .match rect { fill: #e58cf0 }\n"
        "#frames .outer { opacity: 0.55 }\n"
        "#frames .hidden { display: none }\n"
        "#controls div { font: 12px sans-serif; color: #111; text-align: right }\n"
        "</style>\n"
        "<rect width=\"100%%\" height=\"100%%\" fill=\"#fcfcfa\"/>\n",
        WIDTH, height, WIDTH, height);
    put_header(out, flame, least);
    put_frames(out, flame, least);
    fprintf(out, "<text id=\"details\" x=\"%d\" y=\"%d\">%s</text>\n", MARGIN, HEADER - MARGIN,
            flame->tree->nodes.items[0].total[AFTER].weight ? "" : "No samples");
    fprintf(
        out,
        "<script><![CDATA[\nconst MARGIN = %d, PADDING = %d, LETTER_WIDTH = %g;\n%s]]></script>\n</svg>\n",
        MARGIN, PADDING, LETTER_WIDTH, flame_script);
}
