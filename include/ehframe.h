/* Unwind tables for one stretch of generated code, laid out as perf inject puts them into its ELF file:
 * .eh_frame at the code's size rounded up to 8, and .eh_frame_hdr right behind it. */
#pragma once

#include "vec.h"

/* Call frame operations, as function_unwind makes them. They are factored by 1 and -8 on x86-64, and by
 * 4 and -8 on AArch64. */
struct frame_rules {
    const uint8_t *operations;
    size_t size;
};

/* What the CIE says that such operations assume: the factors and the return address's column as they are
 * encoded, and the state at a function's entry. */
struct ehframe_abi {
    unsigned machine;
    uint8_t code_factor, data_factor, return_column;
    uint8_t entry_size, entry[5];
};

/* NULL for an ELF `machine` that has none. */
const struct ehframe_abi *ehframe_abi(unsigned machine);

/* How far behind the code's start the tables lie. */
static inline uint64_t ehframe_offset(uint64_t code_size)
{
    return align_up(code_size, 8);
}

/* Appends both tables to `out`. If `shift` is not 0, they also describe a copy of the code that many bytes
 * further up, within 2 GiB. Returns the size of .eh_frame_hdr, -ENOTSUP for another ELF `machine`, or
 * -ENOMEM. */
long ehframe_put(struct bytes *out, unsigned machine, uint64_t code_size, struct frame_rules cfi,
                 uint32_t shift);

/* Appends an .eh_frame_hdr with no entry, which makes libunwind follow the frame pointer. Returns as above.
 */
long ehframe_put_empty(struct bytes *out);
