/* A learned file's lines are words and small numbers. One bad line refuses all of it, since paths were only
 * tested together. */
#include "learned.h"

#include <strings.h>

#define FIRST_WORD "jitspy-learned"

static const char *const anchor_words[] = {"pointer", "offset", "code"};
static const char *const extent_words[] = {NULL, "size", "limit", "header-size"};
static const char *const text_words[] = {"string", "counted", "slice"};

enum { LARGEST_SHIFT = 8, LARGEST_ALIGNMENT = 64, LEAST_BUILD_ID_DIGITS = 8 };

/* Keeps its first error. */
struct path_parser {
    struct text rest;
    const char *cause;
};

static bool is_word(struct text word, const char *wanted)
{
    return wanted && word.size == strlen(wanted) && !strncasecmp(word.at, wanted, word.size);
}

static void demand(struct path_parser *parser, bool holds, const char *cause)
{
    if (!holds && !parser->cause)
        parser->cause = cause;
}

static bool accept_word(struct path_parser *parser, const char *wanted)
{
    struct text rest = parser->rest;
    if (parser->cause || !is_word(text_next_word(&rest), wanted))
        return false;
    parser->rest = rest;
    return true;
}

/* Returns the word's index, or -1. */
static int accept_any(struct path_parser *parser, const char *const *words, int count)
{
    while (count-- && !accept_word(parser, words[count]))
        continue;
    return count;
}

static int32_t take_number(struct path_parser *parser, int32_t least, int32_t most)
{
    struct text word = text_next_word(&parser->rest);
    size_t at = word.size && (word.at[0] == '-' || word.at[0] == '+');
    int32_t value = 0;
    demand(parser, at < word.size, "a number is missing");
    for (; at < word.size && !parser->cause; at++) {
        demand(parser, word.at[at] >= '0' && word.at[at] <= '9', "a number is not a whole decimal one");
        value = MIN(value * 10 + (word.at[at] - '0'), LEARNED_OFFSET_LIMIT + 1);
    }
    value = word.size && word.at[0] == '-' ? -value : value;
    demand(parser, least <= value && value <= most, "a number is out of range");
    return value;
}

static int32_t take_offset(struct path_parser *parser)
{
    return take_number(parser, -LEARNED_OFFSET_LIMIT, LEARNED_OFFSET_LIMIT);
}

static int32_t take_power_of_two(struct path_parser *parser, int32_t most)
{
    int32_t value = take_number(parser, 1, most);
    demand(parser, !(value & (value - 1)), "a width or an alignment is no power of two");
    return value;
}

static void parse_chain(struct path_parser *parser, struct text_chain *chain)
{
    while (chain->load_count < LEARNED_LOAD_LIMIT && accept_word(parser, "load"))
        chain->loads[chain->load_count++] = take_offset(parser);
    chain->form = accept_any(parser, text_words, COUNT_OF(text_words));
    demand(parser, chain->form >= 0, "'string', 'counted' or 'slice' must come after at most 4 loads");
    demand(parser, chain->form != TEXT_SLICE || chain->load_count, "a slice needs a load before it");
    chain->text_at = take_offset(parser);
    if (chain->form == TEXT_TERMINATED)
        return;
    chain->length_at = take_offset(parser);
    chain->length_width = take_power_of_two(parser, sizeof(uint32_t));
    chain->length_shift = take_number(parser, 0, LARGEST_SHIFT);
}

static void parse_path(struct path_parser *parser, struct name_path *path)
{
    *path = (struct name_path){.anchor = accept_any(parser, anchor_words, COUNT_OF(anchor_words))};
    demand(parser, path->anchor >= 0, "a path starts with 'pointer', 'offset' or 'code'");
    if (path->anchor != ANCHOR_CODE)
        path->delta = take_offset(parser);
    path->alignment = accept_word(parser, "align") ? take_power_of_two(parser, LARGEST_ALIGNMENT) : 1;
    path->extent = MAX(accept_any(parser, extent_words, COUNT_OF(extent_words)), EXTENT_NONE);
    demand(parser, path->anchor != ANCHOR_CODE || path->extent != EXTENT_END, "'code' takes no 'limit'");
    if (path->extent != EXTENT_NONE)
        path->extent_at = take_offset(parser);
    if (path->extent != EXTENT_NONE && path->extent != EXTENT_END)
        path->extent_shift = take_number(parser, 0, LARGEST_SHIFT);
    if ((path->has_back = path->anchor == ANCHOR_POINTER && accept_word(parser, "back")))
        path->back = take_offset(parser);
    parse_chain(parser, &path->name);
    if ((path->has_scope = accept_word(parser, "scope"))) {
        path->fork = take_number(parser, 0, path->name.load_count);
        parse_chain(parser, &path->scope);
    }
}

static void parse_object(struct path_parser *parser, struct learned_object *object)
{
    struct text id = text_next_word(&parser->rest);
    *object = (struct learned_object){0};
    bool is_hex = id.size >= LEAST_BUILD_ID_DIGITS && id.size <= BUILD_ID_DIGITS;
    for (size_t i = 0; is_hex && i < id.size; i++) {
        is_hex = text_to_hex((struct text){id.at + i, 1}, &(uint64_t){0});
        object->build_id[i] = (char)(id.at[i] | 0x20);
    }
    demand(parser, is_hex, "a build id is 8 to 64 hex digits");
    demand(parser, parser->rest.size, "the build id is not followed by a file's name");
    memcpy(object->name, parser->rest.at, MIN(parser->rest.size, sizeof object->name - 1));
    parser->rest.size = 0;
}

static void parse_body_line(struct path_parser *parser, struct learned_reader *reader)
{
    struct learned *learned = &reader->learned;
    if (accept_word(parser, "runtime")) {
        demand(parser, learned->object_count < LEARNED_OBJECT_LIMIT, "there are more than 4 'runtime' lines");
        if (!parser->cause)
            parse_object(parser, &learned->objects[learned->object_count++]);
    } else if (accept_word(parser, "path")) {
        demand(parser, learned->path_count < LEARNED_PATH_LIMIT, "there are more than 16 paths");
        if (!parser->cause)
            parse_path(parser, &learned->paths[learned->path_count++]);
    } else if (accept_word(parser, "end")) {
        demand(parser, learned->object_count, "no 'runtime' line has come before 'end'");
        demand(parser, learned->path_count, "no 'path' line has come before 'end'");
        reader->state = LEARNED_WHOLE;
    }
}

bool learned_has_word(struct text word)
{
    return is_word(word, FIRST_WORD) || is_word(word, "runtime") || is_word(word, "path") ||
           is_word(word, "end");
}

const char *learned_read_end(struct learned_reader *reader)
{
    if (reader->state != LEARNED_OPEN)
        return NULL;
    reader->state = LEARNED_REFUSED;
    return "the learned lines are cut short: 'end' is missing";
}

const char *learned_read_line(struct learned_reader *reader, struct text line)
{
    struct path_parser parser = {text_trim(line), NULL};
    if (accept_word(&parser, FIRST_WORD)) {
        const char *cause = learned_read_end(reader);
        *reader = (struct learned_reader){.state = LEARNED_OPEN};
        demand(&parser, !cause, cause);
        demand(&parser, take_number(&parser, 0, INT32_MAX) == LEARNED_VERSION,
               "this jitspy reads only version 1 of learned files: update it, or run 'jitspy learn' again");
    } else if (reader->state == LEARNED_REFUSED) {
        return NULL;
    } else {
        demand(&parser, reader->state == LEARNED_OPEN, "no line '" FIRST_WORD " 1' has come before this one");
        parse_body_line(&parser, reader);
    }
    demand(&parser, !parser.rest.size || parser.rest.at[0] == '#', "the line has a word too many");
    if (parser.cause)
        reader->state = LEARNED_REFUSED;
    return parser.cause;
}

static int put_chain(struct bytes *out, const struct text_chain *chain)
{
    int error = 0;
    for (int i = 0; i < chain->load_count; i++)
        error = error ?: bytes_printf(out, " load %d", chain->loads[i]);
    error = error ?: bytes_printf(out, " %s %d", text_words[chain->form], chain->text_at);
    if (error || chain->form == TEXT_TERMINATED)
        return error;
    return bytes_printf(out, " %d %d %d", chain->length_at, chain->length_width, chain->length_shift);
}

static int put_path(struct bytes *out, const struct name_path *path)
{
    int error = bytes_printf(out, "path %s", anchor_words[path->anchor]);
    if (!error && path->anchor != ANCHOR_CODE)
        error = bytes_printf(out, " %d", path->delta);
    if (!error && path->alignment > 1)
        error = bytes_printf(out, " align %d", path->alignment);
    if (!error && path->extent != EXTENT_NONE)
        error = bytes_printf(out, " %s %d", extent_words[path->extent], path->extent_at);
    if (!error && path->extent != EXTENT_NONE && path->extent != EXTENT_END)
        error = bytes_printf(out, " %d", path->extent_shift);
    if (!error && path->has_back)
        error = bytes_printf(out, " back %d", path->back);
    error = error ?: put_chain(out, &path->name);
    if (!error && path->has_scope)
        error = bytes_printf(out, " scope %d", path->fork) ?: put_chain(out, &path->scope);
    return error ?: bytes_printf(out, "\n");
}

int learned_put(struct bytes *out, const struct learned *learned)
{
    int error = bytes_printf(out, FIRST_WORD " %d\n", LEARNED_VERSION);
    for (size_t i = 0; !error && i < learned->object_count; i++)
        error = bytes_printf(out, "runtime %s %s\n", learned->objects[i].build_id, learned->objects[i].name);
    for (size_t i = 0; !error && i < learned->path_count; i++)
        error = put_path(out, &learned->paths[i]);
    return error ?: bytes_printf(out, "end\n");
}

bool name_is_inferred(const char *name)
{
    size_t size = strlen(name), mark = strlen(INFERRED_MARK);
    return size > mark && !strcmp(name + size - mark, INFERRED_MARK);
}
