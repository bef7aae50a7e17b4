#include "runtimes/v8/machine.h"

#include <string.h>

#if defined(__aarch64__)
#define LINK "\xfd\x7b\xbf\xa9\xfd\x03\x00\x91" /* stp x29, x30, [sp, #-16]!; mov x29, sp */
#define OTHER_LINK LINK
#define PUSH_FUNCTION ""
#define UNLINK "\xfd\x7b\xc1\xa8" /* ldp x29, x30, [sp], #16 */
enum { SET_POINTER_SIZE = 4, PUSHED = 16, LONGEST_EPILOGUE = 28 };

static bool returns(const uint8_t *at)
{
    return memcmp(at, "\xc0\x03\x5f\xd6", 4) == 0;
}
enum { RETURN_SIZE = 4 };

uint64_t v8_branch_target(struct code code, uint32_t offset)
{
    uint32_t word = 0;
    if (offset >= sizeof word && offset % sizeof word == 0)
        memcpy(&word, code.bytes + offset - sizeof word, sizeof word);
    return (word & 0xff800010) == 0x54000000 ? offset - sizeof word + (word >> 5 & 0x3ffff) * sizeof word
                                             : UINT64_MAX;
}

bool v8_ends_loop(struct code code, uint32_t offset)
{
    return offset >= 4 && offset % 4 == 0 && code.bytes[offset - 1] == 0x17; /* b, by a negative distance */
}
#else
#define LINK "\x55\x48\x89\xe5" /* push rbp; mov rbp, rsp */
#define OTHER_LINK "\x55\x48\x8b\xec"
#define PUSH_FUNCTION "\x56\x57"  /* the context first */
#define UNLINK "\x48\x8b\xe5\x5d" /* mov rsp, rbp; pop rbp */
enum { SET_POINTER_SIZE = 3, PUSHED = 8, LONGEST_EPILOGUE = 12 };

static bool returns(const uint8_t *at)
{
    return (*at & 0xfe) == 0xc2;
}
enum { RETURN_SIZE = 1 };

uint64_t v8_branch_target(struct code code, uint32_t offset)
{
    const uint8_t *end = code.bytes + offset;
    if (offset < 6 || end[-6] != 0x0f || (end[-5] & 0xf0) != 0x80)
        return UINT64_MAX;
    uint32_t distance;
    memcpy(&distance, end - sizeof distance, sizeof distance);
    return (uint64_t)offset + distance;
}

bool v8_ends_loop(struct code code, uint32_t offset)
{
    const uint8_t *end = code.bytes + offset;
    return offset >= 6 && end[-1] == 0xff && end[-2] == 0xff &&
           (end[-5] == 0xe9 || (end[-6] == 0x0f && (end[-5] & 0xf0) == 0x80));
}
#endif

/* Checks for deoptimization and for a higher tier come first. */
enum { LONGEST_PROLOGUE = 256 };

uint32_t v8_find_link(struct code code)
{
    size_t size = MIN(code.size, (size_t)LONGEST_PROLOGUE);
    const uint8_t *found = memmem(code.bytes, size, LINK, sizeof LINK - 1)
                               ?: memmem(code.bytes, size, OTHER_LINK, sizeof OTHER_LINK - 1);
    return found ? found + sizeof LINK - 1 - code.bytes : 0;
}

uint32_t v8_find_function_link(struct code code)
{
    const size_t size = sizeof LINK PUSH_FUNCTION - 1;
    const uint8_t *found = memmem(code.bytes, code.size, LINK PUSH_FUNCTION, size)
                               ?: memmem(code.bytes, code.size, OTHER_LINK PUSH_FUNCTION, size);
    return found ? found + sizeof LINK - 1 - code.bytes : 0;
}

uint32_t v8_pushed_before_link(uint32_t offset, uint32_t linked)
{
    return offset + SET_POINTER_SIZE == linked ? PUSHED : 0;
}

bool v8_has_unlinked(struct code code, uint64_t offset)
{
    const size_t size = sizeof UNLINK - 1;
    for (uint64_t end = offset; offset < code.size && end >= size && offset - end <= LONGEST_EPILOGUE;
         end -= RETURN_SIZE) {
        if (memcmp(code.bytes + end - size, UNLINK, size) == 0)
            return true;
        if (returns(code.bytes + end - RETURN_SIZE))
            return false;
    }
    return false;
}
