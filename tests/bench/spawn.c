/* spawn ROUNDS LIBRARY...: runs /bin/true under each preload in turn, and prints the median microseconds. */
#include "tests/support/toy.h"

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double run_true(const char *library)
{
    char preload[4200];
    MUST(snprintf(preload, sizeof preload, "LD_PRELOAD=%s", library) < (int)sizeof preload);
    char *argv[] = {"/bin/true", NULL}, *envp[] = {preload, "HOME=/home/user", "PATH=/usr/bin", NULL};
    uint64_t start = toy_now();
    pid_t child;
    int status;
    MUST(posix_spawn(&child, argv[0], NULL, NULL, argv, envp) == 0);
    MUST(waitpid(child, &status, 0) == child && status == 0);
    return (double)(toy_now() - start) / 1000;
}

int main(int argc, char **argv)
{
    MUST(argc > 2);
    size_t rounds = strtoul(argv[1], NULL, 10), libraries = argc - 2;
    double *times = calloc(rounds * libraries, sizeof *times);
    MUST(times && rounds);
    for (size_t round = 0; round < rounds; round++) {
        for (size_t i = 0; i < libraries; i++) {
            size_t which = (round + i) % libraries;
            times[which * rounds + round] = run_true(argv[2 + which]);
        }
    }
    for (size_t which = 0; which < libraries; which++) {
        qsort(times + which * rounds, rounds, sizeof *times, compare);
        printf("%.1f\n", times[which * rounds + rounds / 2]);
    }
    free(times);
    return 0;
}
