/* A table is an object with an array for each column. Frames and functions keep the profile's numbers. A
 * category is a kind of frame, and a subcategory a tier. */
#include "cli/formats/firefox_tables.h"

#include "cli/profile/frame_kind.h"

enum { RESOURCE_LIBRARY = 1, RESOURCE_URL = 5 };

struct firefox_tables {
    yajl_gen json;
    const struct profile *profile;
    struct intern strings;
    struct intern sources, resources; /* a file; and that or else an origin, with its type */
    struct intern stacks;             /* a prefix and a frame */
};

/* Runs `statement`, which writes a cell and may use `row`, for each of `count` rows. */
#define COLUMN(json, name, count, statement)                                                                 \
    do {                                                                                                     \
        json_begin_array(json, name);                                                                        \
        for (uint32_t row = 0; row < (count); row++)                                                         \
            (statement);                                                                                     \
        json_end_array(json);                                                                                \
    } while (0)

static void end_table(yajl_gen json, uint32_t count)
{
    json_integer(json, "length", count);
    json_end_object(json);
}

/* NO_ID is null. */
static void put_index(yajl_gen json, uint32_t index)
{
    if (index == NO_ID)
        json_null(json, NULL);
    else
        json_integer(json, NULL, index);
}

static void put_nulls(yajl_gen json, const char *name, uint32_t count)
{
    COLUMN(json, name, count, json_null(json, NULL));
}

static void put_constants(yajl_gen json, const char *name, uint32_t count, int value)
{
    COLUMN(json, name, count, json_integer(json, NULL, value));
}

/* Of a table whose keys are rows of numbers. */
static void put_keys(yajl_gen json, const char *name, const struct intern *table, size_t column)
{
    COLUMN(json, name, intern_count(table),
           put_index(json, ((const uint32_t *)intern_key(table, row, NULL))[column]));
}

static enum frame_kind_shown kind_of(const struct profile *profile, uint32_t id)
{
    const struct profile_frame *frame = profile_frame(profile, id);
    return frame_kind_of(profile_function(profile, frame->function), frame);
}

static bool has_tiers(enum frame_kind_shown kind)
{
    return kind == SHOWN_COMPILED || kind == SHOWN_INLINED;
}

void firefox_put_categories(yajl_gen json, const struct profile *profile)
{
    /* Grey marks the default, and what is transparent counts as idle. */
    static const char *const colours[SHOWN_KINDS] = {"grey",   "green", "yellow",     "lightblue",
                                                     "orange", "brown", "transparent"};
    const struct intern *tiers = &profile->symbolizer.functions.tiers;
    json_begin_array(json, "categories");
    for (int kind = 0; kind < SHOWN_KINDS; kind++) {
        json_begin_object(json, NULL);
        json_text(json, "name", frame_kind_name(kind));
        json_text(json, "color", colours[kind]);
        json_begin_array(json, "subcategories");
        json_text(json, NULL, "Other");
        for (uint32_t tier = 1; has_tiers(kind) && tier < intern_count(tiers); tier++)
            json_text(json, NULL, intern_key(tiers, tier, NULL));
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_frames(yajl_gen json, const struct profile *profile)
{
    uint32_t count = profile_frame_count(profile);
    json_begin_object(json, "frameTable");
    COLUMN(json, "func", count, put_index(json, profile_frame(profile, row)->function));
    COLUMN(json, "line", count, put_index(json, profile_frame(profile, row)->line ?: NO_ID));
    COLUMN(json, "category", count, put_index(json, kind_of(profile, row)));
    /* Tier 0 is the empty one, which a profile's first frame has. */
    COLUMN(json, "subcategory", count,
           put_index(json, has_tiers(kind_of(profile, row)) ? profile_frame(profile, row)->tier : 0));
    put_constants(json, "address", count, -1);
    put_constants(json, "inlineDepth", count, 0);
    put_nulls(json, "nativeSymbol", count);
    put_nulls(json, "innerWindowID", count);
    put_nulls(json, "column", count);
    end_table(json, count);
}

static uint32_t source_of(struct firefox_tables *tables, const struct profile_function *function)
{
    uint32_t file = intern_text(&tables->strings, function->file);
    return *function->file ? intern_add(&tables->sources, &file, sizeof file) : NO_ID;
}

static uint32_t resource_of(struct firefox_tables *tables, const struct profile_function *function)
{
    return intern_pair(&tables->resources,
                       intern_text(&tables->strings, *function->file ? function->file : function->origin),
                       *function->file ? RESOURCE_URL : RESOURCE_LIBRARY);
}

/* What the viewer calls JavaScript is a function of any language here. */
static void put_functions(struct firefox_tables *tables)
{
    yajl_gen json = tables->json;
    const struct profile_function *functions = profile_function(tables->profile, 0);
    uint32_t count = profile_function_count(tables->profile);
    json_begin_object(json, "funcTable");
    COLUMN(json, "name", count, put_index(json, intern_text(&tables->strings, functions[row].name)));
    COLUMN(json, "isJS", count, json_boolean(json, NULL, functions[row].kind >= FUNCTION_INTERPRETED));
    COLUMN(json, "relevantForJS", count, json_boolean(json, NULL, *functions[row].language));
    COLUMN(json, "resource", count, put_index(json, resource_of(tables, &functions[row])));
    COLUMN(json, "source", count, put_index(json, source_of(tables, &functions[row])));
    COLUMN(json, "lineNumber", count, put_index(json, functions[row].first_line ?: NO_ID));
    put_nulls(json, "columnNumber", count);
    end_table(json, count);
}

static void put_places(const struct firefox_tables *tables)
{
    yajl_gen json = tables->json;
    json_begin_object(json, "sources");
    put_keys(json, "filename", &tables->sources, 0);
    put_nulls(json, "uuid", intern_count(&tables->sources));
    end_table(json, intern_count(&tables->sources));
    json_begin_object(json, "resourceTable");
    put_keys(json, "name", &tables->resources, 0);
    put_keys(json, "type", &tables->resources, 1);
    put_nulls(json, "lib", intern_count(&tables->resources));
    put_nulls(json, "host", intern_count(&tables->resources));
    end_table(json, intern_count(&tables->resources));
    static const char *const symbol_columns[] = {"libIndex", "address", "name", "functionSize"};
    json_begin_object(json, "nativeSymbols");
    for (size_t i = 0; i < COUNT_OF(symbol_columns); i++)
        json_empty_array(json, symbol_columns[i]);
    end_table(json, 0);
}

static uint32_t *put_stacks(struct firefox_tables *tables, const struct call_stack *stacks)
{
    uint32_t count = intern_count(&tables->profile->stacks), *rows = zeroed(count, sizeof *rows);
    for (uint32_t id = 0; id < count; id++) {
        rows[id] = NO_ID;
        for (size_t depth = stacks[id].depth; depth--;)
            rows[id] = intern_pair(&tables->stacks, rows[id], stacks[id].frames[depth]);
    }
    json_begin_object(tables->json, "stackTable");
    put_keys(tables->json, "prefix", &tables->stacks, 0);
    put_keys(tables->json, "frame", &tables->stacks, 1);
    end_table(tables->json, intern_count(&tables->stacks));
    return rows;
}

uint32_t *firefox_put_shared(yajl_gen json, const struct profile *profile, const struct tracks *tracks)
{
    struct firefox_tables tables = {json, .profile = profile};
    json_begin_object(json, "shared");
    uint32_t *rows = put_stacks(&tables, tracks->stacks);
    put_frames(json, profile);
    put_functions(&tables);
    put_places(&tables);
    COLUMN(json, "stringArray", intern_count(&tables.strings),
           json_text(json, NULL, intern_key(&tables.strings, row, NULL)));
    json_end_object(json);
    intern_free(&tables.strings);
    intern_free(&tables.sources);
    intern_free(&tables.resources);
    intern_free(&tables.stacks);
    return rows;
}
