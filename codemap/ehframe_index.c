/* All of its numbers have 32 bits and are relative: those of a row to the section, an FDE's to themselves. */
#include "ehframe_index.h"

#include "dwarf_constants.h"

#include <string.h>

enum { VERSION = 1, ROW_COUNT = 8, TABLE = 12, FDE_START = 8, ROW_SIZE = 2 * sizeof(int32_t) };

size_t ehframe_index_count(struct code index)
{
    static const uint8_t usual_start[] = {VERSION, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                          DW_EH_PE_datarel | DW_EH_PE_sdata4};
    if (index.size < TABLE || memcmp(index.bytes, usual_start, sizeof usual_start) != 0)
        return 0;
    uint32_t count;
    memcpy(&count, index.bytes + ROW_COUNT, sizeof count);
    return MIN((size_t)count, (index.size - TABLE) / ROW_SIZE);
}

struct ehframe_row ehframe_index_row(struct code index, size_t number)
{
    int32_t row[2];
    memcpy(row, index.bytes + TABLE + number * ROW_SIZE, sizeof row);
    return (struct ehframe_row){index.address + row[0], index.address + row[1]};
}

size_t ehframe_index_count_up_to(struct code index, uint64_t address)
{
    size_t low = 0, high = ehframe_index_count(index);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (ehframe_index_row(index, middle).start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct range ehframe_row_range(struct ehframe_row row, struct code fde)
{
    int32_t fields[2];
    if (fde.size < FDE_HEAD_SIZE)
        return (struct range){0};
    memcpy(fields, fde.bytes + FDE_START, sizeof fields);
    bool agrees = row.fde + FDE_START + fields[0] == row.start && fields[1] > 0;
    return (struct range){row.start, row.start + (agrees ? fields[1] : 0)};
}
