#include "runtimes/v8/positions.h"

/* A packed position has a flag for a place in C++, then the place and the inlining id, each one too high. */
enum { IS_EXTERNAL = 1, PLACE_SHIFT = 1, PLACE_BITS = 30, ID_SHIFT = 31, ID_BITS = 16 };

uint64_t v8_read_number(struct cursor *bytes)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_get(bytes, uint8_t);
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return number;
}

bool v8_positions_next(struct v8_position_reader *reader)
{
    if (!reader->table.left)
        return false;
    reader->offset += (uint32_t)v8_read_number(&reader->table) >> reader->flag_bits;
    uint64_t zigzag = v8_read_number(&reader->table);
    reader->packed += (zigzag >> 1) ^ -(zigzag & 1);
    return !reader->table.failed;
}

struct v8_position v8_position_unpack(uint64_t packed)
{
    int64_t place = packed & IS_EXTERNAL ? 0 : (int64_t)(packed >> PLACE_SHIFT & ((1U << PLACE_BITS) - 1));
    return (struct v8_position){place - 1, (int32_t)(packed >> ID_SHIFT & ((1U << ID_BITS) - 1)) - 1};
}

uint64_t v8_position_pack(struct v8_position position)
{
    return (uint64_t)(position.in_script + 1) << PLACE_SHIFT | ((uint64_t)position.inlining_id + 1)
                                                                   << ID_SHIFT;
}

unsigned v8_positions_fit(struct code table, uint64_t code_size)
{
    for (unsigned flag_bits = 1; flag_bits <= V8_MOST_FLAG_BITS; flag_bits++) {
        struct v8_position_reader reader = v8_positions_open(table, flag_bits);
        while (v8_positions_next(&reader))
            continue;
        if (!reader.table.failed && reader.offset < (int64_t)code_size)
            return flag_bits;
    }
    return 0;
}
