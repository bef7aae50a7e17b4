/* Four independent multiply-and-rotate lanes, so that a page hashes at the speed of its cache misses. */
#include "hash.h"

#include <string.h>

enum { LANES = 4 };

/* One-to-one in both arguments, so a change in a single word always changes its lane. */
static uint64_t absorb(uint64_t lane, uint64_t word)
{
    lane = (lane ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return lane << 29 | lane >> 35;
}

uint64_t hash_bytes(const void *bytes, size_t size)
{
    const char *at = bytes;
    uint64_t a = 1, b = 2, c = 3, d = size, words[LANES];
    for (; size >= sizeof words; at += sizeof words, size -= sizeof words) {
        memcpy(words, at, sizeof words);
        a = absorb(a, words[0]);
        b = absorb(b, words[1]);
        c = absorb(c, words[2]);
        d = absorb(d, words[3]);
    }
    uint64_t tail[LANES] = {0};
    if (size)
        memcpy(tail, at, size);
    uint64_t hash = absorb(absorb(absorb(absorb(0, a), b), c), d);
    for (int i = 0; i < LANES; i++)
        hash = absorb(hash, tail[i]);
    return absorb(hash, hash >> 32);
}
