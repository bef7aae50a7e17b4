/* sleepers COUNT SECONDS: that many threads wait in epoll_wait, each for that long at a time. Once its input
 * ends, it prints how many waits failed. The Makefile builds it with frame pointers. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>

static int poller, timeout_ms;
static atomic_int failures;

/* Leaves frames behind, where the next call has its array. */
__attribute__((noinline)) static int leave_old_frames(int depth)
{
    volatile int result = depth ? leave_old_frames(depth - 1) : 0;
    return result;
}

__attribute__((noinline)) static void await_events(void)
{
    struct epoll_event events[256];
    failures += epoll_wait(poller, events, sizeof events / sizeof *events, timeout_ms) < 0;
}

static void *run_sleeper(void *unused)
{
    while (!leave_old_frames(50))
        await_events();
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    poller = epoll_create1(0);
    timeout_ms = (int)(1000 * strtod(argv[2], NULL));
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--)
        if (pthread_create(&(pthread_t){0}, &attributes, run_sleeper, NULL))
            return 1;
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    printf("%d failed\n", failures);
    return 0;
}
