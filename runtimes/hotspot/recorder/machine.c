#include "runtimes/hotspot/recorder/machine.h"

#include <string.h>

#if defined(__aarch64__)

#define RET 0xd65f03c0U
#define STACK_BANG 0xf900013fU /* str xzr, [x9] */

static uint32_t instruction(const struct jvm_window *window, ptrdiff_t index)
{
    uint32_t word;
    memcpy(&word, window->bytes + JVM_BYTES_BEFORE + index * (ptrdiff_t)sizeof word, sizeof word);
    return word;
}

static bool lowers_sp(uint32_t word) /* sub sp, sp, #n */
{
    return (word & 0xff8003ff) == 0xd10003ff;
}

static bool raises_sp(uint32_t word) /* add sp, sp, #n  or  ldp x29, x30, [sp], #16 */
{
    return (word & 0xff8003ff) == 0x910003ff || word == 0xa8c17bfd;
}

static bool saves_link(uint32_t word) /* stp x29, x30, [sp, #n] */
{
    return (word & 0xffc07fff) == 0xa9007bfd;
}

enum jvm_frame_state jvm_frame_state_at(const struct jvm_window *window, uint64_t frame_size)
{
    (void)frame_size;
    if (saves_link(instruction(window, 0)))
        return JVM_FRAME_UNSAVED;
    for (int i = 0; i < 3; i++)
        if (lowers_sp(instruction(window, i)) && (i == 0 || instruction(window, i - 1) == STACK_BANG))
            return JVM_FRAME_NONE;
    /* A poll for safepoints stands between the frame's end and the return. */
    for (int i = -1; i >= -4 && instruction(window, i) != RET; i--)
        if (raises_sp(instruction(window, i)))
            return JVM_FRAME_NONE;
    return JVM_FRAME_WHOLE;
}

bool jvm_follows_call(const struct jvm_window *window)
{
    uint32_t word = instruction(window, -1);
    return (word & 0xfc000000) == 0x94000000 || (word & 0xfffffc1f) == 0xd63f0000; /* bl, blr */
}

size_t jvm_pushed_arguments(const struct jvm_window *window)
{
    return (instruction(window, 0) & 0xffff83e0) == 0xa8c103e0 ? 2 * sizeof(uint64_t)
                                                               : 0; /* ldp from [sp], #16 */
}

bool jvm_has_unlinked(const struct jvm_window *window)
{
    (void)window;
    return false;
}

uint64_t jvm_find_link(struct code codelet)
{
    for (size_t at = 0; at + sizeof(uint32_t) <= codelet.size; at += sizeof(uint32_t)) {
        uint32_t word;
        memcpy(&word, codelet.bytes + at, sizeof word);
        if ((word & 0xffc003ff) == 0x910003fd) /* add x29, sp, #n */
            return codelet.address + at + sizeof word;
    }
    return code_range(codelet).end;
}

#else

#define PUSH_FP "\x55"
#define POP_FP "\x5d"
#define SET_FP "\x48\x8b\xec"
#define RET "\xc3"
#define STACK_BANG "\x89\x84\x24" /* mov [rsp + disp32], eax */
#define STARTS(at, text) (memcmp(at, text, sizeof(text) - 1) == 0)

enum { ADD_TO_SP = 0xc4, SUBTRACT_FROM_SP = 0xec, WORD = 8 };

/* The size of the instruction at `at` if it changes rsp by `amount`, and otherwise 0. */
static size_t moves_sp(const uint8_t *at, uint8_t operation, uint64_t amount)
{
    uint32_t wide;
    memcpy(&wide, at + 3, sizeof wide);
    if (at[0] != 0x48 || at[2] != operation)
        return 0;
    return at[1] == 0x83 && at[3] == amount ? 4 : at[1] == 0x81 && wide == amount ? 7 : 0;
}

/* A poll for safepoints stands between the frame's end and the return. */
static bool is_past_epilogue(const uint8_t *first, const uint8_t *pc, uint64_t frame_size)
{
    for (const uint8_t *at = first; at < pc; at++) {
        size_t size = moves_sp(at, ADD_TO_SP, frame_size - 2 * WORD);
        const uint8_t *after = at + size + 1;
        if (size && after <= pc && STARTS(at + size, POP_FP) && !memchr(after, *RET, pc - after) &&
            (after == pc || memchr(pc, *RET, JVM_BYTES_AFTER)))
            return true;
    }
    return false;
}

enum jvm_frame_state jvm_frame_state_at(const struct jvm_window *window, uint64_t frame_size)
{
    const uint8_t *pc = window->bytes + JVM_BYTES_BEFORE;
    bool bangs = STARTS(pc, STACK_BANG) && pc[6] == 0xff;
    if (bangs || STARTS(pc, PUSH_FP) || STARTS(pc, RET) || moves_sp(pc, SUBTRACT_FROM_SP, frame_size - WORD))
        return JVM_FRAME_NONE;
    if (STARTS(pc, POP_FP) || STARTS(pc - 1, PUSH_FP SET_FP) ||
        moves_sp(pc, SUBTRACT_FROM_SP, frame_size - 2 * WORD))
        return JVM_FRAME_PUSHED;
    if (moves_sp(pc - 7, SUBTRACT_FROM_SP, frame_size - WORD) == 7)
        return JVM_FRAME_UNSAVED;
    return is_past_epilogue(window->bytes, pc, frame_size) ? JVM_FRAME_NONE : JVM_FRAME_WHOLE;
}

bool jvm_follows_call(const struct jvm_window *window)
{
    const uint8_t *pc = window->bytes + JVM_BYTES_BEFORE;
    return pc[-5] == 0xe8 || (pc[-2] == 0xff && (pc[-1] & 0xf8) == 0xd0) || /* to an offset, to a register */
           (pc[-3] == 0xff && (pc[-2] & 0xf8) == 0x50) || STARTS(pc - 6, "\xff\x15"); /* through memory */
}

size_t jvm_pushed_arguments(const struct jvm_window *window)
{
    const uint8_t *at = window->bytes + JVM_BYTES_BEFORE;
    for (int pops = 0; pops < 2; pops++) {
        at += *at == 0x41; /* the prefix for r8 and above */
        if ((*at++ & 0xf8) != 0x58)
            return 0;
    }
    return 2 * (size_t)WORD;
}

bool jvm_has_unlinked(const struct jvm_window *window)
{
    return STARTS(window->bytes + JVM_BYTES_BEFORE - 1, "\xc9\x41\x5d"); /* leave; pop r13 */
}

uint64_t jvm_find_link(struct code codelet)
{
    static const char link[] = "\x50" PUSH_FP SET_FP; /* the return address first */
    const uint8_t *found = memmem(codelet.bytes, codelet.size, link, strlen(link));
    return codelet.address + (found ? found + strlen(link) - codelet.bytes : (ptrdiff_t)codelet.size);
}

#endif
