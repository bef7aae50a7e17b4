/* See collector.h. Bytes that only look like a call lead far outside the image, so nothing is decoded. */
#include "runtimes/lua/collector.h"

#include <string.h>

enum {
    LARGEST_COLLECTOR = 4096,
    CALLERS_REACH = 48 << 10, /* the API, which calls most of the collector's functions, lies this near */
};

/* Where a direct call or tail call at `address` leads, or 0. */
static uint64_t call_target(struct code image, uint64_t address, bool with_jumps)
{
    const uint8_t *at = image.bytes + (address - image.address);
    int32_t word;
    if (address < image.address || address + 1 + sizeof word > code_range(image).end)
        return 0;
#ifdef __x86_64__
    enum { CALL = 0xe8, JUMP = 0xe9 };
    memcpy(&word, at + 1, sizeof word);
    return *at == CALL || (with_jumps && *at == JUMP) ? address + 1 + sizeof word + word : 0;
#else
    enum { BL = 0x25, B = 0x05, OFFSET_BITS = 26 };
    memcpy(&word, at, sizeof word);
    uint32_t opcode = (uint32_t)word >> OFFSET_BITS;
    int32_t offset = (int32_t)((uint32_t)word << (32 - OFFSET_BITS)) >> (30 - OFFSET_BITS);
    return address % 4 == 0 && (opcode == BL || (with_jumps && opcode == B)) ? address + offset : 0;
#endif
}

static bool calls(struct code image, struct range function, uint64_t target)
{
    for (uint64_t at = function.start; at < function.end; at++)
        if (call_target(image, at, true) == target)
            return true;
    return false;
}

/* The function ends, at the latest, where the next one that is called starts. */
static struct range extent_of(struct code image, uint64_t start)
{
    struct range function = {start, start + LARGEST_COLLECTOR};
    for (uint64_t at = start - CALLERS_REACH; at < start + CALLERS_REACH; at++) {
        uint64_t target = call_target(image, at, false);
        if (target > start && target < function.end)
            function.end = target;
    }
    return function;
}

/* It may only jump to the function that does the work, which lies near it among the collector's others. */
static struct range with_tail_calls(struct code image, struct range function)
{
    struct range all = function;
    for (uint64_t at = function.start; at < function.end; at++) {
        uint64_t target = call_target(image, at, false) ? 0 : call_target(image, at, true);
        if (target < all.start && function.start - target < LARGEST_COLLECTOR)
            all.start = target;
    }
    return all;
}

struct range lua_find_collector(struct code image, const struct range *callers, size_t count)
{
    uint64_t found = 0;
    for (uint64_t at = callers[0].start; at < callers[0].end; at++) {
        uint64_t target = call_target(image, at, true);
        size_t agreeing = 1;
        while (agreeing < count && range_holds(code_range(image), target) &&
               calls(image, callers[agreeing], target))
            agreeing++;
        if (agreeing < count || target == found)
            continue;
        if (found)
            return (struct range){0};
        found = target;
    }
    return found ? with_tail_calls(image, extent_of(image, found)) : (struct range){0};
}
