/* Reads call frame operations back into text, apart from the code that writes them.
 * Each row is like "4:r6+16,fp@16": offset, CFA, then what differs from the state at an entry. */
#pragma once

#include "vec.h"

#include <elf.h>

struct rows {
    const uint8_t *at;
    unsigned offset, cfa_register, cfa_offset;
    bool cfa_is_loaded, is_signed;
    int cfa_loaded_from;
    int places[32]; /* how far below the CFA; 0 as at the entry, -1 if undefined */
};

static inline int rows_number(struct rows *rows, bool has_sign)
{
    int64_t value = 0;
    unsigned shift = 0;
    do {
        value |= (int64_t)(*rows->at & 0x7f) << shift;
        shift += 7;
    } while (*rows->at++ & 0x80);
    return has_sign && value >> (shift - 1) ? value - (INT64_C(1) << shift) : value;
}

static inline void rows_print(const struct rows *rows, bool is_x86, struct bytes *out)
{
    int fp = rows->places[is_x86 ? 6 : 29], ra = rows->places[is_x86 ? 16 : 30];
    bytes_printf(out, "%s%u:", out->count ? " " : "", rows->offset);
    if (ra < 0) {
        bytes_printf(out, "end");
        return;
    }
    if (rows->cfa_is_loaded)
        bytes_printf(out, "[r%u%+d]+%u", rows->cfa_register, rows->cfa_loaded_from, rows->cfa_offset);
    else
        bytes_printf(out, "r%u+%u", rows->cfa_register, rows->cfa_offset);
    if (fp)
        bytes_printf(out, fp < 0 ? ",fp?" : ",fp@%d", fp);
    if (ra && !(is_x86 && ra == 8))
        bytes_printf(out, ",ra@%d", ra);
    bytes_printf(out, "%s", rows->is_signed ? ",signed" : "");
}

/* Returns false for an operation that the scanner should not write. */
static inline bool rows_apply(struct rows *rows, uint8_t operation)
{
    if (operation >= 0x80) {
        rows->places[operation & 31] = operation < 0xc0 ? 8 * rows_number(rows, false) : 0;
    } else if (operation == 0x07) {
        rows->places[rows_number(rows, false) & 31] = -1;
    } else if (operation == 0x2d) {
        rows->is_signed = !rows->is_signed;
    } else if (operation == 0x0f) {
        const uint8_t *end = rows->at + 1 + *rows->at;
        rows->cfa_register = rows->at[1] - 0x70;
        rows->at += 2;
        rows->cfa_loaded_from = rows_number(rows, true);
        rows->cfa_is_loaded = rows->at[0] == 0x06 && rows->at[1] == 0x23;
        rows->at += 2;
        rows->cfa_offset = rows_number(rows, false);
        return rows->cfa_is_loaded && rows->at == end;
    } else if (operation == 0x0c || (!rows->cfa_is_loaded && (operation == 0x0d || operation == 0x0e))) {
        rows->cfa_is_loaded = false;
        rows->cfa_register = operation == 0x0e ? rows->cfa_register : (unsigned)rows_number(rows, false);
        rows->cfa_offset = operation == 0x0d ? rows->cfa_offset : (unsigned)rows_number(rows, false);
    } else {
        return false;
    }
    return true;
}

/* Returns the offset of the last row, or -1 if the operations are malformed. */
static inline long rows_describe(unsigned machine, const struct bytes *rules, struct bytes *out)
{
    bool is_x86 = machine == EM_X86_64;
    struct rows rows = {.at = rules->items, .cfa_register = is_x86 ? 7 : 31, .cfa_offset = is_x86 ? 8 : 0};
    while (rules->count && rows.at < rules->items + rules->count) {
        uint8_t operation = *rows.at++;
        if (operation >> 6 != 1 && (operation < 2 || operation > 4)) {
            if (!rows_apply(&rows, operation))
                return -1;
            continue;
        }
        unsigned units = operation >> 6 ? operation & 63 : 0,
                 size = operation >> 6 ? 0 : 1 << (operation - 2);
        memcpy(&units, rows.at, size);
        rows.at += size;
        rows_print(&rows, is_x86, out);
        rows.offset += units * (is_x86 ? 1 : 4);
    }
    rows_print(&rows, is_x86, out);
    return rows.offset;
}
