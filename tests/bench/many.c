/* many grow COUNT: writes that many functions, one behind the other.
 * many soak SECONDS: keeps recompiling, in place and in areas that it maps and unmaps, and prints its
 * resident KiB twenty times. */
#include "tests/support/toy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 16, ID_MASK = (1 << 24) - 1, BATCH = 200, AREAS = 32, AREA_SIZE = BATCH * TOY_SLOT * 2 };

static uint8_t *write_batch(uint8_t *code, unsigned *id)
{
    for (int i = 0; i < BATCH; i++) {
        struct toy toy = toy_write(code, ++*id & ID_MASK);
        code += (toy.size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    }
    return code;
}

static void grow(size_t count)
{
    uint8_t *code = toy_map((count + BATCH) * TOY_SLOT, RWX);
    for (unsigned id = 0; id < count; toy_sleep(1))
        code = write_batch(code, &id);
}

static long resident_kib(void)
{
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    MUST(file && fgets(line, sizeof line, file) && fclose(file) == 0 && strchr(line, ' '));
    return strtol(strchr(line, ' '), NULL, 10) * (long)(toy_page() / 1024);
}

static void soak(uint64_t seconds)
{
    enum { READINGS = 20 };
    uint8_t *areas[AREAS] = {0}, *space = toy_map((size_t)64 << 30, PROT_NONE);
    size_t next = 0, step = 256 << 10;
    unsigned id = 0, round = 0;
    for (uint64_t reading = 1, start = toy_now(); reading <= READINGS; reading++) {
        for (; toy_now() - start < seconds * 1000000000 * reading / READINGS; round++, toy_sleep(20)) {
            uint8_t **area = &areas[round % AREAS];
            /* Every other visit moves the area to an address that was never used. */
            if (!*area || round / AREAS % 2) {
                MUST(!*area || mmap(*area, AREA_SIZE, PROT_NONE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1,
                                    0) == *area);
                *area = space + next;
                next += step;
            }
            MUST(mprotect(*area, AREA_SIZE, RW) == 0);
            write_batch(*area, &id);
            MUST(mprotect(*area, AREA_SIZE, RX) == 0);
        }
        printf("%ld\n", resident_kib());
    }
}

int main(int argc, char **argv)
{
    MUST(argc == 3);
    (strcmp(argv[1], "soak") ? grow : soak)(strtoul(argv[2], NULL, 10));
    return 0;
}
