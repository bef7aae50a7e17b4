#include "runtimes/v8/recorder/sources.h"

#include <uchar.h>

#define WORD sizeof(uint64_t)

enum { LONGEST_STRING = 64 << 20, MOST_STRING_PIECES = 64 };

/* Behind a string's map, hash and length. */
enum { FIRST_STRING_SLOT = 2, SECOND_STRING_SLOT = 3 };

/* A ScopeInfo has its flags, two counts, and from V8 12 on its function's start and end. Then come the names
 * of its variables, or a table if they are many, and a number for each. */
enum { VARIABLE_COUNT_SLOT = 3, MOST_LISTED_VARIABLES = 75, MOST_NUMBERS_BEFORE_NAME = 2 };

struct v8_units VEC(char16_t);

static bool is_small_integer(uint64_t word)
{
    return !(uint32_t)word;
}

static uint32_t length_of(struct v8_heap *heap, uint64_t string)
{
    return v8_heap_member(heap, string, heap->layout->string_length);
}

static bool append_flat(struct v8_heap *heap, uint64_t address, size_t width, struct range part,
                        struct v8_units *out)
{
    size_t count = range_size(part);
    if (vec_reserve(out, count))
        return false;
    char16_t *units = out->items + out->count;
    if (!target_read_all(heap->target, address + part.start * width, units, count * width))
        return false;
    for (size_t i = count; width == 1 && i--;)
        units[i] = ((const uint8_t *)units)[i];
    out->count += count;
    return true;
}

static bool append_part(struct v8_heap *heap, uint64_t string, struct range part, struct v8_units *out,
                        int *pieces_left)
{
    if (part.start >= part.end)
        return true;
    int type = v8_heap_type(heap, string);
    if (!v8_is_string_type(type) || part.end > length_of(heap, string) || !(*pieces_left)--)
        return false;
    size_t width = type & V8_ONE_BYTE ? 1 : 2;
    uint64_t first = v8_heap_slot(heap, string, FIRST_STRING_SLOT),
             second = v8_heap_slot(heap, string, SECOND_STRING_SLOT);
    uint64_t split =
        (type & V8_STRING_SHAPE) == V8_CONS ? length_of(heap, first) : (uint32_t)v8_small_integer(second);
    switch (type & V8_STRING_SHAPE) {
    case V8_SEQUENTIAL:
        return append_flat(heap, align_down(string, WORD) + FIRST_STRING_SLOT * WORD, width, part, out);
    case V8_EXTERNAL:
        return !(type & V8_UNCACHED) && append_flat(heap, second, width, part, out);
    case V8_THIN:
        return append_part(heap, first, part, out, pieces_left);
    case V8_SLICED:
        return append_part(heap, first, (struct range){part.start + split, part.end + split}, out,
                           pieces_left);
    case V8_CONS:
        return append_part(heap, first, (struct range){part.start, MIN(part.end, split)}, out, pieces_left) &&
               append_part(heap, second,
                           (struct range){MAX(part.start, split) - split, MAX(part.end, split) - split}, out,
                           pieces_left);
    default:
        return false;
    }
}

static bool read_units(struct v8_heap *heap, uint64_t string, struct v8_units *out)
{
    int pieces_left = MOST_STRING_PIECES;
    uint32_t length = length_of(heap, string);
    return v8_is_string_type(v8_heap_type(heap, string)) && length <= LONGEST_STRING &&
           append_part(heap, string, (struct range){0, length}, out, &pieces_left);
}

static int append_character(struct bytes *out, uint32_t code)
{
    size_t more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    uint8_t bytes[4] = {more ? (uint8_t)(0xff80 >> more) | code >> 6 * more : code};
    for (size_t i = 1; i <= more; i++)
        bytes[i] = 0x80 | (code >> 6 * (more - i) & 0x3f);
    return vec_append(out, bytes, more + 1);
}

bool v8_read_string(struct v8_heap *heap, uint64_t string, struct bytes *out)
{
    enum { SURROGATE_MASK = 0xfc00, HIGH_SURROGATE = 0xd800, SURROGATE_BITS = 10 };
    struct v8_units units = {0};
    bool is_read = read_units(heap, string, &units);
    for (size_t i = 0; is_read && i < units.count; i++) {
        uint32_t code = units.items[i];
        if ((code & SURROGATE_MASK) == HIGH_SURROGATE && i + 1 < units.count)
            code =
                0x10000 + ((code - HIGH_SURROGATE) << SURROGATE_BITS | (units.items[++i] & ~SURROGATE_MASK));
        is_read = !append_character(out, code);
    }
    vec_free(&units);
    return is_read;
}

bool v8_read_function(struct v8_heap *heap, const struct v8_source_layout *layout, uint64_t function,
                      struct bytes *name, int64_t *start)
{
    uint64_t scope = v8_heap_member(heap, function, layout->function_name);
    if (v8_heap_type(heap, scope) != layout->scope_info)
        return false;
    size_t count = (uint32_t)v8_small_integer(v8_heap_slot(heap, scope, VARIABLE_COUNT_SLOT));
    size_t at = VARIABLE_COUNT_SLOT + 1, before = name->count;
    bool starts_with_places = is_small_integer(v8_heap_slot(heap, scope, at)) &&
                              is_small_integer(v8_heap_slot(heap, scope, at + 1));
    *start = v8_small_integer(v8_heap_slot(heap, scope, at));
    at += (starts_with_places ? 2 : 0) + count;
    bool has_table = count >= MOST_LISTED_VARIABLES &&
                     !v8_is_string_type(v8_heap_type(heap, v8_heap_slot(heap, scope, at - count)));
    at += has_table ? 1 : count;
    for (int i = 0; i < MOST_NUMBERS_BEFORE_NAME && is_small_integer(v8_heap_slot(heap, scope, at)); i++)
        at++;
    /* Its own name, a number, and the name that was inferred. A script's top level has none of them. */
    if (!v8_read_string(heap, v8_heap_slot(heap, scope, at), name)) {
        *start = 0;
        return true;
    }
    at += 2;
    uint64_t inferred = v8_heap_slot(heap, scope, at);
    if (name->count == before)
        v8_read_string(heap, inferred, name);
    if (!starts_with_places)
        *start = v8_small_integer(v8_heap_slot(heap, scope, at + !is_small_integer(inferred)));
    return true;
}

void v8_count_lines(struct v8_heap *heap, uint64_t script, struct v8_line_ends *ends)
{
    enum { LINE_SEPARATOR = 0x2028, PARAGRAPH_SEPARATOR, SMALL_INTEGER_SHIFT = 32 };
    struct v8_units text = {0};
    /* The text comes before the name. */
    bool is_read = read_units(heap, v8_heap_member(heap, script, heap->layout->script_name - WORD), &text);
    for (size_t i = 0; is_read && i <= text.count; i++) {
        char16_t unit = i < text.count ? text.items[i] : '\n';
        bool ends_line = unit == '\n' || unit == LINE_SEPARATOR || unit == PARAGRAPH_SEPARATOR ||
                         (unit == '\r' && (i + 1 == text.count || text.items[i + 1] != '\n'));
        if (ends_line && vec_push(ends, (uint64_t)i << SMALL_INTEGER_SHIFT))
            break;
    }
    vec_free(&text);
}
