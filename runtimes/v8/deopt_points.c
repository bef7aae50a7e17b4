#include "runtimes/v8/deopt_points.h"

#include "runtimes/v8/machine.h"
#include "runtimes/v8/positions.h"

/* A point has four relocations in a row, whose modes count up. Each is its mode, a distance, and its data:
 * the place in the script, the inlining id, one byte for the reason, and the point's number. */
enum {
    PLACE_AT = 0,
    INLINING_AT = 6,
    REASON_AT = 12,
    NUMBER_AT = 15,
    POINT_SIZE = 21,
    DATA_AT = 2,
    NEXT_MODE = 4
};

enum { EXIT_SIZE = 4, LONGEST_ENTRY = 2 * V8_LONGEST_NUMBER };

/* The safepoint table has a header of three or four words, in which the length is the first or the second. */
enum { SHORTEST_HEADER = 3, LONGEST_HEADER = 4 };

struct safepoint_reader {
    struct cursor entries;
    uint32_t left;
    unsigned pc_size, number_size, rest_size;
    uint32_t pc, number, exit; /* the last two are one too high, and 0 for a call that cannot deoptimize */
};

static uint8_t byte_from_end(struct code bytes, size_t at)
{
    return bytes.bytes[bytes.size - 1 - at];
}

static int32_t data_from_end(struct code bytes, size_t at)
{
    uint32_t value = 0;
    for (size_t i = 0; i < sizeof value; i++)
        value |= (uint32_t)byte_from_end(bytes, at + DATA_AT + i) << 8 * i;
    return (int32_t)value;
}

static bool is_point(struct code relocations, size_t at, uint32_t number)
{
    if (at + POINT_SIZE > relocations.size)
        return false;
    uint8_t mode = byte_from_end(relocations, at + PLACE_AT);
    return byte_from_end(relocations, at + INLINING_AT) == mode + NEXT_MODE &&
           byte_from_end(relocations, at + REASON_AT) == mode + 2 * NEXT_MODE &&
           byte_from_end(relocations, at + NUMBER_AT) == mode + 3 * NEXT_MODE &&
           (uint32_t)data_from_end(relocations, at + NUMBER_AT) == number;
}

static uint32_t take_sized(struct cursor *cursor, unsigned size)
{
    uint64_t value = 0;
    cursor_copy(cursor, &value, size);
    return value;
}

static bool next_safepoint(struct safepoint_reader *reader)
{
    if (!reader->left)
        return false;
    reader->left--;
    reader->pc = take_sized(&reader->entries, reader->pc_size);
    reader->number = take_sized(&reader->entries, reader->number_size);
    reader->exit = take_sized(&reader->entries, reader->number_size ? reader->pc_size : 0);
    return cursor_take(&reader->entries, reader->rest_size) != NULL;
}

/* Calls come in order, and have their exits behind those of the checks. */
static bool safepoints_fit(const struct v8_deopt_points *points, struct safepoint_reader reader)
{
    uint32_t last = 0;
    for (; next_safepoint(&reader); last = reader.pc)
        if (reader.pc <= last || reader.pc > points->exits ||
            (reader.number && reader.exit != points->exits + (reader.number - 1) * EXIT_SIZE + 1))
            return false;
    return last && !reader.entries.failed;
}

static bool open_safepoints(const struct v8_deopt_points *points, struct safepoint_reader *reader)
{
    for (size_t length_at = 0; length_at < 2; length_at++) {
        for (size_t words = SHORTEST_HEADER; words <= LONGEST_HEADER; words++) {
            uint32_t header[LONGEST_HEADER];
            struct cursor table = {.at = points->safepoints.bytes, .left = points->safepoints.size};
            cursor_copy(&table, header, words * sizeof *header);
            /* A flag, then three bits each for the sizes of the registers, the pc and the number. */
            uint32_t sizes = header[length_at + 1];
            *reader = (struct safepoint_reader){table, header[length_at], .pc_size = sizes >> 4 & 7,
                                                .number_size = sizes & 1 ? sizes >> 7 & 7 : 0,
                                                .rest_size = 1 + (sizes >> 1 & 7)};
            if (safepoints_fit(points, *reader))
                return true;
        }
    }
    return false;
}

/* The number, plus one, of the check whose jump ends at `offset`, or 0. */
static uint32_t check_before(const struct v8_deopt_points *points, uint32_t offset)
{
    uint64_t distance = v8_branch_target(points->instructions, offset) - points->exits;
    return distance % EXIT_SIZE == 0 && distance / EXIT_SIZE < points->check_count ? distance / EXIT_SIZE + 1
                                                                                   : 0;
}

size_t v8_deopt_points_tabulate(const struct v8_deopt_points *points, unsigned flag_bits, uint8_t *out,
                                size_t room)
{
    struct code relocations = points->relocations;
    size_t first = 0, size = 0;
    while (first < relocations.size && !is_point(relocations, first, 0))
        first++;
    struct safepoint_reader call;
    if (points->exits > points->instructions.size || !open_safepoints(points, &call))
        return 0;
    /* A point stands at the end of the instructions that it is for, unless a loop ends among them. */
    int64_t written = -1;
    uint64_t packed = 0, start = 0;
    next_safepoint(&call);
    for (uint32_t offset = 1; offset <= points->exits; offset++) {
        uint32_t number = offset == call.pc ? call.number : check_before(points, offset);
        if (offset == call.pc)
            next_safepoint(&call);
        if (!number) {
            start = packed && v8_ends_loop(points->instructions, offset) ? offset : start;
            continue;
        }
        size_t at = first + (size_t)(number - 1) * POINT_SIZE;
        if (!is_point(relocations, at, number - 1) || size + LONGEST_ENTRY > room)
            return 0;
        uint64_t next = v8_position_pack((struct v8_position){data_from_end(relocations, at + PLACE_AT),
                                                              data_from_end(relocations, at + INLINING_AT)});
        if (next != packed) {
            int64_t change = (int64_t)(next - packed);
            size += v8_write_number(out + size, (start - written) << flag_bits);
            size += v8_write_number(out + size, (uint64_t)change << 1 ^ (uint64_t)(change >> 63));
            written = (int64_t)start;
            packed = next;
        }
        start = offset;
    }
    return size;
}
