/* A toy JIT for x86-64 whose functions call native ones: one that only .symtab lists, an indirect function of
 * libm, and an ordinary one of libc. */
#include "tests/support/toy.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static int unexported(const char *text)
{
    return text[0];
}

int main(void)
{
    void *const targets[] = {unexported, sin, atoi};
    for (size_t i = 0; i < sizeof targets / sizeof *targets; i++) {
        /* push rbp; mov rbp, rsp; mov rax, TARGET; call rax; pop rbp; ret */
        uint8_t bytes[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xb8, 0,    0,    0,
                           0,    0,    0,    0,    0,    0xff, 0xd0, 0x5d, 0xc3};
        memcpy(bytes + 6, &targets[i], sizeof *targets);
        uint8_t *code = memcpy(toy_map(toy_page(), RW), bytes, sizeof bytes);
        MUST(mprotect(code, toy_page(), RX) == 0);
        ((void (*)(const char *))code)("1");
    }
    return 0;
}
