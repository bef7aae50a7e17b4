/* Encodes the differences between one row of an unwind table and the next.
 * The operations are those of DWARF 4, section 6.4.2, and one of the AArch64 ABI. */
#include "cfi_writer.h"

#include "dwarf_constants.h"

enum { DATA_ALIGNMENT = 8, LONGEST_ROW = 48 };

static uint8_t *put_unsigned(uint8_t *at, uint32_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = value | 0x80;
    *at++ = value;
    return at;
}

static uint8_t *put_signed(uint8_t *at, int32_t value)
{
    for (; value < -0x40 || value >= 0x40; value >>= 7)
        *at++ = value | 0x80;
    *at++ = value & 0x7f;
    return at;
}

/* Both instruction sets are little-endian. */
static uint8_t *put_advance(uint8_t *at, uint32_t units)
{
    unsigned size = units <= CFA_OPERAND_MASK ? 0 : units <= UINT8_MAX ? 1 : units <= UINT16_MAX ? 2 : 4;
    if (units)
        *at++ = !size       ? DW_CFA_advance_loc | units
                : size == 1 ? DW_CFA_advance_loc1
                : size == 2 ? DW_CFA_advance_loc2
                            : DW_CFA_advance_loc4;
    for (unsigned i = 0; i < size; i++)
        *at++ = units >> 8 * i;
    return at;
}

static uint8_t *put_cfa(uint8_t *at, const struct cfi_row *old, const struct cfi_row *row)
{
    bool same_register = old->cfa_register == row->cfa_register,
         same_offset = old->cfa_offset == row->cfa_offset;
    if (same_register && same_offset && old->cfa_loaded_from == row->cfa_loaded_from)
        return at;
    if (row->cfa_loaded_from != UNKNOWN) {
        uint8_t *expression = at + 2, *end = expression;
        *end++ = DW_OP_breg0 + row->cfa_register;
        end = put_signed(end, row->cfa_loaded_from);
        *end++ = DW_OP_deref;
        *end++ = DW_OP_plus_uconst;
        end = put_unsigned(end, row->cfa_offset);
        at[0] = DW_CFA_def_cfa_expression;
        at[1] = end - expression;
        return end;
    }
    if (old->cfa_loaded_from != UNKNOWN)
        same_register = same_offset = false;
    *at++ = same_register ? DW_CFA_def_cfa_offset : same_offset ? DW_CFA_def_cfa_register : DW_CFA_def_cfa;
    if (!same_register)
        at = put_unsigned(at, row->cfa_register);
    return same_offset ? at : put_unsigned(at, row->cfa_offset);
}

static uint8_t *put_kept(uint8_t *at, unsigned reg, int32_t place)
{
    if (place == UNKNOWN) {
        *at++ = DW_CFA_undefined;
        return put_unsigned(at, reg);
    }
    *at++ = (place ? DW_CFA_offset : DW_CFA_restore) | reg;
    return place ? put_unsigned(at, place / DATA_ALIGNMENT) : at;
}

/* The frame pointer goes first: unlike the stack pointer, no callee's convention can have moved it. */
static bool choose_cfa(struct cfi_row *row, const struct frame *frame, const struct convention *convention)
{
    bool by_anchor =
        frame->anchor >= 0 && (frame->anchor_register == convention->frame_pointer || frame->stack < 0);
    bool by_spill = frame->stack < 0 && frame->spill >= 0;
    by_anchor &= !by_spill;
    row->cfa_register = by_anchor ? frame->anchor_register : convention->stack_pointer;
    row->cfa_offset = by_anchor ? frame->anchor : by_spill ? frame->spill : frame->stack;
    row->cfa_loaded_from = by_spill ? frame->spill_at : UNKNOWN;
    return row->cfa_offset >= 0;
}

static bool make_row(struct cfi_row *row, const struct frame *frame, const struct convention *convention)
{
    for (unsigned i = 0; i < KEPT_COUNT; i++) {
        struct kept kept = frame->kept[i];
        bool is_saved = kept.below_cfa > 0 && kept.below_cfa % DATA_ALIGNMENT == 0;
        row->kept[i] = is_saved ? kept.below_cfa : kept.in_register ? 0 : UNKNOWN;
    }
    row->is_signed = frame->is_signed;
    return choose_cfa(row, frame, convention) && row->kept[KEPT_RETURN_ADDRESS] != UNKNOWN;
}

struct cfi_writer cfi_writer_start(const struct convention *convention, struct bytes *out)
{
    struct cfi_writer writer = {.convention = convention, .out = out};
    struct frame entry = frame_at_entry(convention);
    make_row(&writer.row, &entry, convention);
    return writer;
}

void cfi_writer_add(struct cfi_writer *writer, size_t offset, const struct frame *frame)
{
    const struct convention *convention = writer->convention;
    struct cfi_row row, *old = &writer->row;
    if (!frame || !make_row(&row, frame, convention)) {
        row = *old;
        row.kept[KEPT_RETURN_ADDRESS] = UNKNOWN;
    }
    if (!memcmp(&row, old, sizeof row) || writer->error ||
        (writer->error = vec_reserve(writer->out, LONGEST_ROW)))
        return;
    size_t units = (offset - writer->offset) / convention->code_alignment;
    uint8_t *at = put_advance(writer->out->items + writer->out->count, units);
    at = put_cfa(at, old, &row);
    if (row.kept[KEPT_FRAME_POINTER] != old->kept[KEPT_FRAME_POINTER])
        at = put_kept(at, convention->frame_pointer, row.kept[KEPT_FRAME_POINTER]);
    if (row.kept[KEPT_RETURN_ADDRESS] != old->kept[KEPT_RETURN_ADDRESS])
        at = put_kept(at, convention->return_column, row.kept[KEPT_RETURN_ADDRESS]);
    if (row.is_signed != old->is_signed)
        *at++ = DW_CFA_AARCH64_negate_ra_state;
    writer->out->count = at - writer->out->items;
    writer->offset += units * convention->code_alignment;
    *old = row;
}
