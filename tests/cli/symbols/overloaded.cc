// overloaded COUNT: spends its time in the first COUNT of two overloads.
#include <ctime>

#define SPIN(step)                                                                                           \
    for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)                                        \
        for (volatile int i = 0; i < 1000000; i = i + (step))

__attribute__((noinline)) void parse(int step)
{
    SPIN(step) continue;
}

__attribute__((noinline)) void parse(const char *text)
{
    SPIN(*text - '0') continue;
}

int main(int argc, char **argv)
{
    parse(argc);
    if (*argv[1] == '2')
        parse(argv[1]);
}
