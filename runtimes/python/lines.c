/* The formats are those of Objects/lnotab_notes.txt and InternalDocs/code_objects.md in CPython. */
#include "runtimes/python/lines.h"

enum {
    LONGEST_TABLE = 1 << 18,
    NO_LINE_DELTA = -128,
    ENTRY_START = 0x80,
    VARINT_MORE = 0x40,
    LOCATION_ONE_LINE = 10,
    LOCATION_NO_COLUMNS = 13,
    LOCATION_LONG = 14,
    LOCATION_NONE = 15,
};

struct python_line_table {
    struct walk *walk;
    struct range unread;
    size_t at, size;
    uint8_t bytes[256];
};

/* Returns -1 at the end. */
static int next_byte(struct python_line_table *table)
{
    if (table->at == table->size) {
        size_t size = MIN(range_size(table->unread), sizeof table->bytes);
        if (!size || !walk_read(table->walk, table->unread.start, table->bytes, size))
            return -1;
        table->unread.start += size;
        table->size = size;
        table->at = 0;
    }
    return table->bytes[table->at++];
}

static uint32_t line_by_starts(struct python_line_table *table, uint32_t line, uint64_t offset)
{
    uint64_t start = 0;
    for (int step; (step = next_byte(table)) >= 0 && (start += step) <= offset;)
        line += (int8_t)next_byte(table);
    return line;
}

static uint32_t line_by_ranges(struct python_line_table *table, uint32_t line, uint64_t offset)
{
    uint64_t end = 0;
    for (int size; (size = next_byte(table)) >= 0;) {
        int8_t delta = (int8_t)next_byte(table);
        line += delta == NO_LINE_DELTA ? 0 : delta;
        if ((end += size) > offset)
            return delta == NO_LINE_DELTA ? 0 : line;
    }
    return 0;
}

static uint32_t signed_varint(struct python_line_table *table)
{
    uint32_t value = 0;
    for (int shift = 0, byte = VARINT_MORE; shift < 32 && byte & VARINT_MORE; shift += 6) {
        byte = next_byte(table);
        value |= (uint32_t)(byte & (VARINT_MORE - 1)) << shift;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

static uint32_t line_by_locations(struct python_line_table *table, uint32_t line, uint64_t offset)
{
    uint64_t end = 0;
    for (int byte; (byte = next_byte(table)) >= 0;) {
        if (!(byte & ENTRY_START)) {
            if (!end)
                return 0;
            continue;
        }
        int kind = byte >> 3 & 15;
        if (kind == LOCATION_NO_COLUMNS || kind == LOCATION_LONG)
            line += signed_varint(table);
        else if (kind >= LOCATION_ONE_LINE && kind < LOCATION_NO_COLUMNS)
            line += kind - LOCATION_ONE_LINE;
        if ((end += ((byte & 7) + 1) * sizeof(uint16_t)) > offset)
            return kind == LOCATION_NONE ? 0 : line;
    }
    return 0;
}

uint32_t python_line(struct walk *walk, enum python_line_format format, struct range bytes,
                     uint32_t first_line, uint64_t offset)
{
    struct python_line_table table;
    table.walk = walk;
    table.unread = (struct range){bytes.start, bytes.start + MIN(range_size(bytes), (uint64_t)LONGEST_TABLE)};
    table.at = table.size = 0;
    if (format == PYTHON_LINE_STARTS)
        return range_size(bytes) > LONGEST_TABLE ? 0 : line_by_starts(&table, first_line, offset);
    return (format == PYTHON_LINE_RANGES ? line_by_ranges : line_by_locations)(&table, first_line, offset);
}
