#include "runtimes/v8/recorder/places.h"

/* The first two bytecodes are prefixes, which double and quadruple the operands of the next. */
enum { OPERAND_WIDTHS = 3, PREFIXES = 2 };

/* How many places start at or before `offset`. */
static size_t count_up_to(const struct v8_places *places, int64_t offset)
{
    size_t low = 0;
    for (size_t high = places->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (places->items[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Returns whether the record's places are yet to be made. */
static bool begin_places(struct v8_record *record)
{
    bool had_places = record->has_places;
    record->has_places = true;
    return !had_places;
}

static uint32_t line_of(struct v8_record *script, int64_t place)
{
    if (begin_places(script)) {
        struct v8_place end = {0};
        for (struct cursor lengths = {.at = script->table.bytes, .left = script->table.size}; lengths.left;) {
            end.offset += (uint32_t)v8_read_number(&lengths);
            vec_push(&script->places, end);
        }
    }
    size_t before = count_up_to(&script->places, place - 1);
    return place < 0 || before == script->places.count
               ? 0
               : MAX((int64_t)before + 1 + (int32_t)script->script.line_offset, 0);
}

static void read_positions(struct v8_record *record, unsigned flag_bits)
{
    if (!flag_bits || flag_bits > V8_MOST_FLAG_BITS)
        return;
    for (struct v8_position_reader reader = v8_positions_open(record->table, flag_bits);
         v8_positions_next(&reader);)
        vec_push(&record->places, (struct v8_place){reader.offset, reader.packed});
}

/* What comes before the first entry counts under it. */
static struct v8_position position_at(const struct v8_record *record, int64_t offset)
{
    size_t count = MAX(count_up_to(&record->places, offset), 1U);
    return v8_position_unpack(record->places.count ? record->places.items[count - 1].value : 0);
}

uint32_t v8_line_in_script(struct v8_record *bytecode, int64_t place)
{
    return bytecode->owner ? line_of(bytecode->owner, place) : 0;
}

uint32_t v8_line_in_bytecode(struct v8_record *bytecode, int64_t offset)
{
    if (begin_places(bytecode))
        read_positions(bytecode, bytecode->bytecode.flag_bits);
    return v8_line_in_script(bytecode, position_at(bytecode, offset).in_script);
}

struct v8_position v8_position_in_code(struct v8_record *code, int64_t offset)
{
    if (begin_places(code))
        read_positions(code, code->code.flag_bits);
    /* A prologue belongs to no inlined function. */
    return count_up_to(&code->places, offset) ? position_at(code, offset) : v8_position_unpack(0);
}

/* 0 for what is no instruction. */
static size_t instruction_size(struct cursor bytecode, struct code sizes)
{
    size_t count = sizes.size / OPERAND_WIDTHS, operation = cursor_get(&bytecode, uint8_t), row = 0;
    if (operation < PREFIXES) {
        row = operation + 1;
        operation = cursor_get(&bytecode, uint8_t);
    }
    return bytecode.failed || operation >= count ? 0 : (row > 0) + sizes.bytes[row * count + operation];
}

/* The table has the size of the prologue, and then of each bytecode's code. Both must end together. */
static void read_offsets(struct v8_record *code, struct code sizes)
{
    struct cursor table = {.at = code->table.bytes, .left = code->table.size};
    struct cursor bytecode = {.at = code->bytes.bytes, .left = code->bytes.size};
    struct v8_place place = {(uint32_t)v8_read_number(&table), 0};
    for (size_t size;
         table.left && (size = instruction_size(bytecode, sizes)) && cursor_take(&bytecode, size);) {
        vec_push(&code->places, place);
        place = (struct v8_place){place.offset + (uint32_t)v8_read_number(&table), place.value + size};
    }
    if (table.left || table.failed || bytecode.left || bytecode.failed)
        vec_free(&code->places);
}

uint32_t v8_line_in_baseline(struct v8_record *code, int64_t offset, struct code sizes)
{
    if (code->code.has_positions)
        return code->owner ? v8_line_in_script(code->owner, v8_position_in_code(code, offset).in_script) : 0;
    if (begin_places(code))
        read_offsets(code, sizes);
    if (!code->places.count || !code->owner)
        return 0;
    size_t count = count_up_to(&code->places, offset);
    return v8_line_in_bytecode(code->owner, count ? (int64_t)code->places.items[count - 1].value : -1);
}
