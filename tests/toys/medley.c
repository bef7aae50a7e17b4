/* medley SCENARIO: toy JITs that take the library down many of its paths in little time. */
#include "tests/support/scenario.h"
#include "tests/support/toy.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { STRIDE = 64, THREADS = 4 };

static int (*notify)(int event, void *data);

/* As a client of Intel's JIT API does. Bare, it finds none. */
static void find_collector(void)
{
    const char *path = getenv("INTEL_JIT_PROFILER64");
    void *collector = path ? dlopen(path, RTLD_LAZY) : NULL;
    if (collector)
        notify = (int (*)(int, void *))dlsym(collector, "NotifyEvent");
}

static struct toy tell(struct toy toy)
{
    enum { METHOD_LOADED = 13 };
    char name[32];
    snprintf(name, sizeof name, "told_%u", toy.id);
    struct {
        uint32_t id;
        const void *name, *code;
        uint32_t size;
        uint64_t optional[4];
    } method = {toy.id, name, toy.code, toy.size, {0}};
    if (notify)
        notify(METHOD_LOADED, &method);
    return toy;
}

/* A call that succeeds must leave errno and the signal mask alone. */
#define QUIETLY(condition) (errno = EDOM, MUST(condition), check_untouched())

static void check_untouched(void)
{
    sigset_t mask;
    MUST(errno == EDOM);
    MUST(pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0 && !sigismember(&mask, SIGTERM));
}

/* Two functions, born in pages that are then unmapped. */
static void flip_and_unmap(unsigned id)
{
    uint8_t *page = toy_map(toy_page(), RW);
    struct toy toy = toy_write(page, id);
    QUIETLY(mprotect(page, toy_page(), RX) == 0);
    toy_run(toy, 0);
    toy_run(toy_flip(page + STRIDE, id + 1), 0);
    QUIETLY(munmap(page, toy_page()) == 0);
}

static void write_through_alias(unsigned id)
{
    int fd = memfd_create("toy", MFD_CLOEXEC);
    MUST(fd >= 0 && ftruncate(fd, toy_page()) == 0);
    uint8_t *code, *alias;
    QUIETLY((code = mmap(NULL, toy_page(), RX, MAP_SHARED, fd, 0)) != MAP_FAILED);
    QUIETLY((alias = mmap(NULL, toy_page(), RW, MAP_SHARED, fd, 0)) != MAP_FAILED);
    toy_run((struct toy){code, toy_emit(alias, id), id}, 0);
    QUIETLY(munmap(alias, toy_page()) == 0 && close(fd) == 0);
}

static void flip_shared(unsigned id)
{
    uint8_t *page = mmap(NULL, toy_page(), RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    MUST(page != MAP_FAILED);
    toy_run(toy_flip(page, id), 0);
    toy_run(toy_flip(page + STRIDE, id + 1), 0);
}

static void run_in_child(struct toy inherited, unsigned id)
{
    int child = fork();
    if (child == 0) {
        toy_run(inherited, 0);
        flip_and_unmap(id);
        _exit(0);
    }
    reap(child);
    /* The harness learns of a child by its dump, which a fault may have cost. */
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", child);
    unlink(path);
}

/* Each kind of executable memory, and a pause in which the worker looks. */
static void memory(void)
{
    uint8_t *area = toy_map(MIB, RWX);
    toy_run(toy_write(area, 1), 0);
    flip_and_unmap(2);
    write_through_alias(4);
    flip_shared(5);
    toy_sleep(3);
    QUIETLY((area = mremap(area, MIB, 2 * MIB, MREMAP_MAYMOVE)) != MAP_FAILED);
    toy_run(toy_write(area + STRIDE, 7), 0);
    say("ran in each kind of memory");
}

/* A name through an interface, and then one in a perf map of the host's own. */
static void names(void)
{
    find_collector();
    uint8_t *area = toy_map(MIB, RWX);
    toy_run(tell(toy_write(area, 1)), 0);
    struct toy toy = toy_write(area + STRIDE, 2);
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    int fd;
    QUIETLY((fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600)) >= 0);
    MUST(dprintf(fd, "%lx %zx told_2\n", (unsigned long)toy.code, toy.size) > 0 && close(fd) == 0);
    toy_run(toy, 0);
    say("told two names");
}

/* The worker is copied, stopped, held and lost. */
static void lifetime(void)
{
    run_in_child(toy_write(toy_map(MIB, RWX), 1), 2);
    QUIETLY(unshare(CLONE_FILES) == 0);
    MUST(execl("/nonexistent", "nothing", NULL) == -1 && errno == ENOENT);
    say("forked, unshared and failed to exec");
    MUST(execl("/proc/self/exe", "medley", "last_words", NULL) == 0);
}

static void last_words(void)
{
    flip_and_unmap(4);
    say("ran after exec");
    exit(7);
}

static void *jostle(void *argument)
{
    unsigned rounds = scenario_number(0, 100), id = 1 + 8 * rounds * (uintptr_t)argument;
    uint8_t *area = toy_map((size_t)rounds * 2 * STRIDE, RWX);
    for (unsigned round = 0; round < rounds; round++, id += 8) {
        flip_and_unmap(id);
        toy_run(tell(toy_write(area + (size_t)round * 2 * STRIDE, id + 2)), 0);
        struct toy toy = toy_write(area + (size_t)round * 2 * STRIDE + STRIDE, id + 3);
        toy_run(toy, round % 16 == 0);
        if (round % 16 == 4)
            write_through_alias(id + 4);
        if (round % 32 == 8 && scenario_number(1, 1))
            run_in_child(toy, id + 5);
    }
    return NULL;
}

/* crowd [ROUNDS [FORKS]]: threads that all map, write, name and unmap code, and unless FORKS is 0, fork. */
static void crowd(void)
{
    pthread_t threads[THREADS];
    find_collector();
    for (uintptr_t i = 0; i < THREADS; i++)
        MUST(pthread_create(&threads[i], NULL, jostle, (void *)i) == 0);
    for (int i = 0; i < THREADS; i++)
        MUST(pthread_join(threads[i], NULL) == 0);
    say("all threads ended");
}

SCENARIO_MAIN(PLAY(memory), PLAY(names), PLAY(lifetime), PLAY(last_words), PLAY(crowd))
