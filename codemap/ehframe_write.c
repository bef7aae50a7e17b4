/* Writes .eh_frame and .eh_frame_hdr. Every address in them is relative, so they hold wherever the code is.
 */
#include "ehframe.h"

#include <elf.h>

enum { CIE_SIZE = 24, FDE_FIXED_SIZE = 17, EMPTY_HEADER_SIZE = 20 };

/* Length, id, version, "zR", the two factors, the return address's column, pc-relative 32-bit addresses,
 * and the state at a function's entry. */
static const struct {
    unsigned machine;
    uint8_t bytes[CIE_SIZE];
} cies[] = {
    /* The frame is at rsp + 8, with the return address below it. */
    {EM_X86_64, {20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1}},
    /* The frame is at sp, and the return address in x30. */
    {EM_AARCH64, {20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 4, 0x78, 30, 1, 0x1b, 0x0c, 31, 0}},
};

/* The version, then the encodings of the .eh_frame pointer, of the count and of the sorted table. */
static const uint8_t header_start[] = {1, 0x1b, 0x03, 0x3b};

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

static uint8_t *append_zeros(struct bytes *out, size_t size)
{
    if (vec_reserve(out, size))
        return NULL;
    out->count += size;
    return memset(out->items + out->count - size, 0, size);
}

long ehframe_put(struct bytes *out, unsigned machine, uint64_t code_size, struct frame_rules rules,
                 uint32_t shift)
{
    size_t row = 0;
    while (cies[row].machine != machine)
        if (++row == COUNT_OF(cies))
            return -ENOTSUP;
    const int64_t copies[] = {0, shift}, count = shift ? 2 : 1, frames = (int64_t)ehframe_offset(code_size);
    const int64_t fde_size = (int64_t)align_up(FDE_FIXED_SIZE + rules.size, 4), header_size = 12 + 8 * count;
    struct pen pen = {append_zeros(out, CIE_SIZE + count * fde_size + 4 + header_size), frames};
    if (!pen.at)
        return -ENOMEM;

    put_bytes(&pen, cies[row].bytes, CIE_SIZE);
    for (int64_t i = 0; i < count; i++) {
        put_word(&pen, fde_size - 4);
        put_word(&pen, pen.position - frames);
        put_word(&pen, copies[i] - pen.position);
        put_word(&pen, (int64_t)code_size);
        skip(&pen, 1); /* no augmentation data */
        put_bytes(&pen, rules.operations, rules.size);
        skip(&pen, fde_size - FDE_FIXED_SIZE - rules.size);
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
