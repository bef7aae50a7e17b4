/* Hashes a function's shape. docs/names.md states the method.
 * Hint files hold fingerprints, so golden tests pin them. */
#include "fingerprint.h"

enum {
    /* Goes into the hash. Hint files must keep working, so another method would have to be a second version
     * beside this one, and never a change to it. */
    FINGERPRINT_VERSION = 1,
    FINGERPRINT_BITS = 40,

    /* Optimizers order the blocks and instructions of a larger function differently from run to run. A
     * small one comes out the same, and has little else to tell it from others. */
    LONGEST_ORDERED = 12,

    /* Linux maps nothing below this, and compressed pointers are seldom smaller. */
    SMALL_CONSTANT = 1 << 16,
    /* One aligned address in some thousands is a multiple of this; many loop bounds are. */
    ROUND_CONSTANT = 100000,
};

uint64_t shape_of_constant(int64_t value)
{
    uint64_t bits = value, top = bits >> USER_ADDRESS_BITS;
    if (bits + SMALL_CONSTANT <= 2 * (uint64_t)SMALL_CONSTANT)
        return bits;
    /* Small integers in the upper half, as runtimes tag them; masks; round numbers. */
    if ((!(uint32_t)bits && bits >> 32 < 256) || !(bits & (bits + 1)) || value % ROUND_CONSTANT == 0)
        return bits;
    /* The top of a word holds a number's exponent or a pointer's tag; below may be an address. */
    return top == 0 || top == 0xffff ? MASKED_CONSTANT : top << USER_ADDRESS_BITS;
}

static uint64_t shape_of_bytes(struct body body)
{
    uint64_t hash = 0;
    for (size_t part = 0; part < body.count; part++)
        for (size_t i = 0; i < body.parts[part].size; i++)
            hash = shape_mix(hash, 0x100 | body.parts[part].bytes[i]);
    return hash;
}

static uint64_t shape_of_steps(const struct listing *listing)
{
    if (listing->shaped > LONGEST_ORDERED)
        return listing->shapes;
    uint64_t hash = 0;
    for (size_t i = 0; i < listing->steps.count; i++)
        if (listing->steps.items[i].shape)
            hash = shape_mix(hash, listing->steps.items[i].shape);
    return hash;
}

uint64_t fingerprint_of(struct listing *listing, struct body body)
{
    bool has_steps = listing && !listing_read(listing, body) && listing->steps.count;
    uint64_t hash = has_steps ? shape_of_steps(listing) : shape_of_bytes(body);
    return shape_mix(shape_mix(hash, FINGERPRINT_VERSION), 0) >> (64 - FINGERPRINT_BITS);
}
