/* Writes .eh_frame and .eh_frame_hdr. Every address in them is relative, so they hold wherever the code is.
 */
#include "ehframe.h"

#include "dwarf_constants.h"

#include <elf.h>

enum { CIE_SIZE = 24, FDE_FIXED_SIZE = 17, EMPTY_HEADER_SIZE = 20 };

enum { VERSION = 1, SLEB_MINUS_8 = 0x78, RELATIVE_32 = DW_EH_PE_pcrel | DW_EH_PE_sdata4 };

static const struct ehframe_abi abis[] = {
    /* The frame is at rsp + 8, with the return address below it. */
    {EM_X86_64,
     1,
     SLEB_MINUS_8,
     DWARF_X86_64_RA,
     5,
     {DW_CFA_def_cfa, DWARF_X86_64_RSP, 8, DW_CFA_offset | DWARF_X86_64_RA, 1}},
    /* The frame is at sp, and the return address in its register. */
    {EM_AARCH64, 4, SLEB_MINUS_8, DWARF_AARCH64_LR, 3, {DW_CFA_def_cfa, DWARF_AARCH64_SP, 0}},
};

/* The version, then the encodings of the .eh_frame pointer, of the count and of the sorted table. */
static const uint8_t header_start[] = {VERSION, RELATIVE_32, DW_EH_PE_udata4,
                                       DW_EH_PE_datarel | DW_EH_PE_sdata4};

const struct ehframe_abi *ehframe_abi(unsigned machine)
{
    for (size_t i = 0; i < COUNT_OF(abis); i++)
        if (abis[i].machine == machine)
            return &abis[i];
    return NULL;
}

/* Fills room that was zeroed. Positions count from the start of the code. */
struct pen {
    uint8_t *at;
    int64_t position;
};

static void skip(struct pen *pen, size_t size)
{
    pen->at += size;
    pen->position += (int64_t)size;
}

static void put_bytes(struct pen *pen, const void *bytes, size_t size)
{
    if (size)
        memcpy(pen->at, bytes, size);
    skip(pen, size);
}

static void put_word(struct pen *pen, int64_t value)
{
    put_bytes(pen, &(uint32_t){value}, sizeof(uint32_t));
}

static void put_cie(struct pen *pen, const struct ehframe_abi *abi)
{
    /* The augmentation "zR" has one byte of data: how addresses are encoded. */
    const uint8_t fields[] = {
        VERSION, 'z', 'R', '\0', abi->code_factor, abi->data_factor, abi->return_column, 1, RELATIVE_32};
    int64_t end = pen->position + CIE_SIZE;
    put_word(pen, CIE_SIZE - sizeof(uint32_t));
    put_word(pen, 0); /* the id of a CIE */
    put_bytes(pen, fields, sizeof fields);
    put_bytes(pen, abi->entry, abi->entry_size);
    skip(pen, end - pen->position);
}

static uint8_t *append_zeros(struct bytes *out, size_t size)
{
    if (vec_reserve(out, size))
        return NULL;
    out->count += size;
    return memset(out->items + out->count - size, 0, size);
}

long ehframe_put(struct bytes *out, unsigned machine, uint64_t code_size, struct frame_rules cfi,
                 uint32_t shift)
{
    const struct ehframe_abi *abi = ehframe_abi(machine);
    if (!abi)
        return -ENOTSUP;
    const int64_t copies[] = {0, shift}, count = shift ? 2 : 1, frames = (int64_t)ehframe_offset(code_size);
    const int64_t fde_size = (int64_t)align_up(FDE_FIXED_SIZE + cfi.size, 4), header_size = 12 + 8 * count;
    struct pen pen = {append_zeros(out, CIE_SIZE + count * fde_size + 4 + header_size), frames};
    if (!pen.at)
        return -ENOMEM;

    put_cie(&pen, abi);
    for (int64_t i = 0; i < count; i++) {
        put_word(&pen, fde_size - 4);
        put_word(&pen, pen.position - frames);
        put_word(&pen, copies[i] - pen.position);
        put_word(&pen, (int64_t)code_size);
        skip(&pen, 1); /* no augmentation data */
        put_bytes(&pen, cfi.operations, cfi.size);
        skip(&pen, fde_size - FDE_FIXED_SIZE - cfi.size);
    }
    put_word(&pen, 0);

    const int64_t header = pen.position;
    put_bytes(&pen, header_start, sizeof header_start);
    put_word(&pen, frames - pen.position);
    put_word(&pen, count);
    for (int64_t i = 0; i < count; i++) {
        put_word(&pen, copies[i] - header);
        put_word(&pen, frames + CIE_SIZE + i * fde_size - header);
    }
    return header_size;
}

long ehframe_put_empty(struct bytes *out)
{
    uint8_t *header = append_zeros(out, EMPTY_HEADER_SIZE);
    if (!header)
        return -ENOMEM;
    memcpy(header, header_start, sizeof header_start);
    return EMPTY_HEADER_SIZE;
}
