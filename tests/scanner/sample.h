/* Samples of machine code for the scanner's tests, written in hexadecimal.
 * Each lives in a block of its exact size, so that AddressSanitizer sees a read past its end. */
#pragma once

#include "function.h"
#include "tests/support/unit.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>

#define SAMPLE_ADDRESS UINT64_C(0x7f0000100000)

struct sample {
    struct decoder *decoder;
    struct code code;
};

/* Spaces between bytes are skipped. Returns the size. */
static inline size_t sample_parse(const char *hex, uint8_t *out)
{
    size_t size = 0;
    for (; *(hex += strspn(hex, " ")); hex += 2)
        out[size++] = strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16);
    return size;
}

static inline struct sample sample_open(unsigned machine, const char *hex)
{
    uint8_t bytes[512];
    size_t size = sample_parse(hex, bytes);
    struct sample sample = {decoder_open(machine),
                            {SAMPLE_ADDRESS, memcpy(mem_alloc(size), bytes, size), size}};
    ck_assert_ptr_nonnull(sample.decoder);
    return sample;
}

static inline struct body sample_body(const struct sample *sample)
{
    return (struct body){&sample->code, 1};
}

static inline void sample_close(struct sample *sample)
{
    decoder_close(sample->decoder);
    mem_free((void *)sample->code.bytes);
}
