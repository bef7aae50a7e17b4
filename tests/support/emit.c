/* The toys' emitter. A function takes a count, mixes a value that many times and returns it. The digits
 * of its id choose the operations, so that functions differ in shape and not only in their constants. */
#include "tests/support/toy.h"

#include <string.h>

enum operation { ADD_COUNT, XOR_COUNT, SUBTRACT_COUNT, TIMES_3, TIMES_5, TIMES_9, ROTATE, INVERT };
enum { DIGITS = 8, DIGIT_BITS = 3 };

static enum operation operation_of(unsigned id, int digit)
{
    /* An odd factor keeps ids apart, and makes neighbours differ throughout, as real functions do. */
    return (id * 0x9e3779U >> digit * DIGIT_BITS) & INVERT;
}

static uint8_t *put(uint8_t *out, const void *bytes, size_t size)
{
    return (uint8_t *)memcpy(out, bytes, size) + size;
}

#if defined(__x86_64__)

#define PUT(out, text) put(out, text, sizeof(text) - 1)

size_t toy_emit(uint8_t *out, unsigned id)
{
    static const char *const operations[] = {"\x01\xf8",     "\x31\xf8",     "\x29\xf8",     "\x8d\x04\x40",
                                             "\x8d\x04\x80", "\x8d\x04\xc0", "\xc1\xc8\x07", "\xf7\xd0"};
    uint8_t *at = PUT(out, "\x55\x48\x89\xe5\xb8"); /* push rbp; mov rbp, rsp; mov eax, id */
    uint8_t *loop = at = put(at, &id, sizeof id);
    for (int digit = 0; digit < DIGITS; digit++) {
        const char *bytes = operations[operation_of(id, digit)];
        at = put(at, bytes, strlen(bytes));
    }
    at = PUT(at, "\xff\xcf\x75"); /* dec edi; jnz loop */
    *at = loop - (at + 1);
    return PUT(at + 1, "\x5d\xc3") - out; /* pop rbp; ret */
}

size_t toy_emit_caller(uint8_t *out)
{
    return PUT(out, "\x55\x48\x89\xe5\xff\xd7\x5d\xc3") - out;
}

#elif defined(__aarch64__)

static const uint32_t enter[] = {0xa9bf7bfd, 0x910003fd}; /* stp x29, x30, [sp, #-16]!; mov x29, sp */
static const uint32_t leave[] = {0xa8c17bfd, 0xd65f03c0}; /* ldp x29, x30, [sp], #16; ret */

static uint8_t *put_word(uint8_t *out, uint32_t word)
{
    return put(out, &word, sizeof word);
}

size_t toy_emit(uint8_t *out, unsigned id)
{
    static const uint32_t operations[] = {0x0b010000, 0x4a010000, 0x4b010000, 0x0b000400,
                                          0x0b000800, 0x0b000c00, 0x13801c00, 0x2a2003e0};
    uint8_t *at = put(out, enter, sizeof enter);
    at = put_word(at, 0x2a0003e1);                      /* mov w1, w0 */
    at = put_word(at, 0x52800000 | (id & 0xffff) << 5); /* movz w0, #low */
    at = put_word(at, 0x72a00000 | (id >> 16) << 5);    /* movk w0, #high, lsl 16 */
    for (int digit = 0; digit < DIGITS; digit++)
        at = put_word(at, operations[operation_of(id, digit)]);
    at = put_word(at, 0x71000421);                                  /* subs w1, w1, #1 */
    at = put_word(at, 0x54000001 | (-(DIGITS + 1) & 0x7ffff) << 5); /* b.ne loop */
    return put(at, leave, sizeof leave) - out;
}

size_t toy_emit_caller(uint8_t *out)
{
    return put(put_word(put(out, enter, sizeof enter), 0xd63f0000), leave, sizeof leave) - out; /* blr x0 */
}

#else
#error "the toys know x86-64 and AArch64"
#endif

uint32_t toy_result(unsigned id, uint32_t count)
{
    uint32_t value = id;
    for (; count; count--) {
        for (int digit = 0; digit < DIGITS; digit++) {
            const uint32_t results[] = {value + count,
                                        value ^ count,
                                        value - count,
                                        value * 3,
                                        value * 5,
                                        value * 9,
                                        value >> 7 | value << 25,
                                        ~value};
            value = results[operation_of(id, digit)];
        }
    }
    return value;
}
