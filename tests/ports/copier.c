/* A toy JIT for any machine: it copies two of its own functions into executable memory, one after the
 * other, and runs them there. It prints the address and the bytes of each. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { AREA_SIZE = 1 << 16, STRIDE = 1024 };

/* Each lies in a section of its own, which the linker brackets, and refers to nothing outside it. */
#define MOVABLE(name)                                                                                        \
    extern const uint8_t __start_##name[], __stop_##name[];                                                  \
    __attribute__((section(#name), noinline, no_stack_protector)) static long name##_here(long count)

MOVABLE(cube)
{
    return count * count * count;
}

MOVABLE(mix)
{
    long value = 1;
    for (; count; count--)
        value = (value * 3) ^ count;
    return value;
}

static int copy_and_run(uint8_t *area, size_t offset, const uint8_t *start, const uint8_t *stop,
                        long (*here)(long))
{
    uint8_t *code = area + offset;
    if (mprotect(area, AREA_SIZE, PROT_READ | PROT_WRITE))
        return 1;
    memcpy(code, start, stop - start);
    if (mprotect(area, AREA_SIZE, PROT_READ | PROT_EXEC))
        return 1;
    __builtin___clear_cache((char *)code, (char *)code + (stop - start));
    printf("%p ", (void *)code);
    for (const uint8_t *at = start; at < stop; at++)
        printf("%02x", *at);
    printf("\n");
    return ((long (*)(long))code)(9) != here(9);
}

int main(void)
{
    uint8_t *area = mmap(NULL, AREA_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return area == MAP_FAILED || copy_and_run(area, 0, __start_cube, __stop_cube, cube_here) ||
           copy_and_run(area, STRIDE, __start_mix, __stop_mix, mix_here);
}
