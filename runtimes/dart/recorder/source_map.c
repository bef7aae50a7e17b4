/* Each step is one signed number, whose low bits are the operation and whose others are its argument. */
#include "runtimes/dart/recorder/source_map.h"

enum operation { CHANGE_POSITION, ADVANCE_PC, PUSH_FUNCTION, POP_FUNCTION, NULL_CHECK, OPERATION_BITS = 3 };

/* Small negative positions are kinds of code with no source, and each function starts at that of its
 * prologue. Those below count down through the source, for code that the compiler made up. */
enum { PROLOGUE_POSITION = -12, FIRST_SYNTHETIC_POSITION = -15 };

/* Code ends with bytes that no step covers: a trap, padding, and the stubs that deoptimize it. */
enum { LEAST_COVERED_PERCENT = 60 };

struct map_reader {
    struct cursor map;
    uint64_t covered, functions;
    size_t depth;
    struct dart_position *stack;
    int32_t positions[DEEPEST_DART_INLINING]; /* as the map counts, of each in `stack` */
};

/* Seven bits to a byte, the lowest first. The last byte has its top bit set, and holds the sign. */
static int32_t take_number(struct cursor *map)
{
    enum { LAST = 0x80, LAST_BIAS = 0xc0 };
    uint32_t number = 0;
    for (unsigned shift = 0; shift < 32 && map->left; shift += 7) {
        uint32_t byte = cursor_get(map, uint8_t);
        if (byte >= LAST)
            return (int32_t)(number | (byte - LAST_BIAS) << shift);
        number |= byte << shift;
    }
    map->failed = true;
    return 0;
}

/* Optimized arithmetic has no position, so the last one holds. */
static bool change_position(struct map_reader *reader, int32_t change)
{
    int32_t *position = &reader->positions[reader->depth - 1];
    if (__builtin_add_overflow(*position, change, position))
        return false;
    if (*position >= 0 || *position <= FIRST_SYNTHETIC_POSITION)
        reader->stack[reader->depth - 1].offset =
            *position >= 0 ? *position : FIRST_SYNTHETIC_POSITION - *position;
    return true;
}

static bool take_step(struct map_reader *reader)
{
    int32_t number = take_number(&reader->map), argument = number >> OPERATION_BITS;
    switch (reader->map.failed ? -1 : number & ((1 << OPERATION_BITS) - 1)) {
    case CHANGE_POSITION:
        return change_position(reader, argument);
    case ADVANCE_PC:
        reader->covered += (uint32_t)argument;
        return argument >= 0;
    case PUSH_FUNCTION:
        if ((uint32_t)argument >= reader->functions || reader->depth == DEEPEST_DART_INLINING)
            return false;
        reader->positions[reader->depth] = PROLOGUE_POSITION;
        reader->stack[reader->depth++] = (struct dart_position){argument, NO_SOURCE_OFFSET};
        return true;
    case POP_FUNCTION:
        return reader->depth > 1 && reader->depth--;
    case NULL_CHECK:
        return true;
    default:
        return false;
    }
}

bool source_map_fits(struct cursor map, uint64_t code_size, uint64_t functions)
{
    struct dart_position stack[DEEPEST_DART_INLINING];
    struct map_reader reader = {map, 0, functions, 1, stack, {PROLOGUE_POSITION}};
    while (reader.map.left)
        if (!take_step(&reader))
            return false;
    return reader.covered <= code_size && 100 * reader.covered >= LEAST_COVERED_PERCENT * code_size;
}

size_t source_map_look_up(struct cursor map, uint64_t offset, struct dart_position out[DEEPEST_DART_INLINING])
{
    out[0] = (struct dart_position){0, NO_SOURCE_OFFSET};
    struct map_reader reader = {map, 0, UINT32_MAX, 1, out, {PROLOGUE_POSITION}};
    while (reader.covered <= offset && reader.map.left && take_step(&reader))
        continue;
    if (reader.covered <= offset) {
        out[0].offset = NO_SOURCE_OFFSET;
        return 1;
    }
    return reader.depth;
}
