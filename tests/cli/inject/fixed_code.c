/* Runs the same bytes at the same address every time. */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

enum { ADDRESS = 0x20000000, ROUNDS = 200000000 };

#if defined(__aarch64__)
static const uint32_t count_down[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0}; /* subs, b.ne, ret */
#else
static const uint8_t count_down[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3}; /* dec, jnz, ret */
#endif

int main(void)
{
    char *code = mmap((void *)ADDRESS, sizeof count_down, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    if (code == MAP_FAILED)
        return 1;
    memcpy(code, count_down, sizeof count_down);
    __builtin___clear_cache(code, code + sizeof count_down);
    ((void (*)(long))code)(ROUNDS);
    return 0;
}
