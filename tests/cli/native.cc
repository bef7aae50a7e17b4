// native [map]: spends its time in a C++ function or, with `map`, in code that only a perf map names.
#include "tests/support/toy.h"

#include <cstdio>
#include <ctime>
#include <unistd.h>

namespace shop
{
template <typename T> __attribute__((noinline)) T spin()
{
    volatile T sum = 0;
    for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;)
        for (int i = 0; i < 1000000; i++)
            sum = sum + i;
    return sum;
}
} // namespace shop

int main(int argc, char **)
{
    if (argc == 1)
        return shop::spin<double>() < 0;
    struct toy toy = toy_write(toy_map(toy_page(), RWX), 1);
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    MUST(map && fprintf(map, "%zx %zx from the map\n", (size_t)toy.code, toy.size) > 0 && !fclose(map));
    printf("%d\n", getpid());
    toy_spin(toy, 200);
}
