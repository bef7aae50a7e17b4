/* ways WAY [COUNT [MILLISECONDS]]: a toy JIT for each way in which real runtimes get executable memory.
 * It makes COUNT functions, one after the other, and runs each for that long. */
#include "tests/support/scenario.h"
#include "tests/support/toy.h"

#include "basics.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Functions lie this far apart, which fits any of them. */
#ifdef __x86_64__
enum { STRIDE = 64 };
#else
enum { STRIDE = 128 };
#endif

static uint8_t *area, *alias;
static size_t area_size;
static int area_fd;

static void compile_and_run(struct toy (*compile)(size_t offset, unsigned id))
{
    unsigned count = scenario_number(0, 4), milliseconds = scenario_number(1, 20);
    for (unsigned i = 0; i < count; i++)
        toy_run(compile((size_t)i * STRIDE, i + 1), milliseconds);
    say("ran %u functions", count);
}

static void map_area(size_t size, int prot, int flags, int fd)
{
    area_size = size;
    area = mmap(NULL, size, prot, flags | MAP_NORESERVE, fd, 0);
    MUST(area != MAP_FAILED);
}

static struct toy write_in_place(size_t offset, unsigned id)
{
    return toy_write(area + offset, id);
}

/* As V8 and HotSpot: one large reservation, and no system call after it. */
static void rwx(void)
{
    map_area(1024 * MIB, RWX, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    compile_and_run(write_in_place);
}

static struct toy flip_whole_area(size_t offset, unsigned id)
{
    MUST(mprotect(area, area_size, RW) == 0);
    struct toy toy = write_in_place(offset, id);
    MUST(mprotect(area, area_size, RX) == 0);
    return toy;
}

static struct toy flip_from_the_top(size_t offset, unsigned id)
{
    return flip_whole_area(area_size - STRIDE - offset, id);
}

/* As LuaJIT: W^X, filled from the top down. */
static void wx(void)
{
    map_area(MIB, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    compile_and_run(flip_from_the_top);
}

static void map_memfd(int prot)
{
    area_fd = memfd_create("toy", MFD_CLOEXEC);
    MUST(area_fd >= 0 && ftruncate(area_fd, 16 * MIB) == 0);
    map_area(16 * MIB, prot, MAP_SHARED, area_fd);
}

static struct toy write_to_alias(size_t offset, unsigned id)
{
    return (struct toy){area + offset, toy_emit(alias + offset, id), id};
}

/* As Erlang: a memfd mapped twice, for good. */
static void lasting_alias(void)
{
    map_memfd(RX);
    alias = mmap(NULL, area_size, RW, MAP_SHARED, area_fd, 0);
    MUST(alias != MAP_FAILED && close(area_fd) == 0);
    compile_and_run(write_to_alias);
}

static struct toy write_to_passing_alias(size_t offset, unsigned id)
{
    size_t page = align_down(offset, toy_page());
    if (page == offset)
        MUST(mprotect(area + page, toy_page(), RX) == 0);
    uint8_t *window = mmap(NULL, toy_page(), RW, MAP_SHARED, area_fd, page);
    MUST(window != MAP_FAILED);
    size_t size = toy_emit(window + offset - page, id);
    MUST(munmap(window, toy_page()) == 0);
    return (struct toy){area + offset, size, id};
}

/* As .NET: reserved, committed as RX, and written through a new mapping each time. */
static void passing_alias(void)
{
    map_memfd(PROT_NONE);
    compile_and_run(write_to_passing_alias);
}

/* As PHP: shared anonymous memory that flips as a whole. */
static void shared(void)
{
    map_area(64 * MIB, RW, MAP_SHARED | MAP_ANONYMOUS, -1);
    compile_and_run(flip_whole_area);
}

static struct toy write_through_proc(size_t offset, unsigned id)
{
    uint8_t code[TOY_SLOT];
    ssize_t size = toy_emit(code, id);
    MUST(pwrite(area_fd, code, size, (uintptr_t)area + offset) == size);
    return (struct toy){area + offset, size, id};
}

/* As Julia: RX pages, written through /proc/self/mem. */
static void proc_mem(void)
{
    map_area(MIB, RX, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    area_fd = open("/proc/self/mem", O_RDWR);
    MUST(area_fd >= 0);
    compile_and_run(write_through_proc);
}

/* A write barrier, as a collector has. */
static void unprotect(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)context;
    MUST(mprotect((void *)align_down((uintptr_t)info->si_addr, toy_page()), toy_page(), RWX) == 0);
}

/* Each function lies between objects full of pointers, and runs only after a collection has moved it. */
static struct toy write_among_data(size_t offset, unsigned id)
{
    uint8_t *young = area + 4 * offset, *old = young + area_size / 2;
    uint64_t *words = (uint64_t *)young;
    for (size_t i = 0; i < STRIDE / 2; i++)
        words[i] = i % 2 ? (uintptr_t)&words[i + 1] + 7 : 2 * (id + i);
    memset(young + STRIDE, 0, STRIDE);
    struct toy toy = toy_write(young + STRIDE, id);
    memcpy(old, young, 4 * STRIDE);
    memset(young, 0, 4 * STRIDE);
    MUST(mprotect(area + area_size / 2, area_size / 2, RX) == 0);
    toy.code = old + STRIDE;
    return toy;
}

/* As SBCL: code and data in one RWX heap, with a collector that moves code. */
static void heap(void)
{
    struct sigaction action = {.sa_sigaction = unprotect, .sa_flags = SA_SIGINFO};
    MUST(sigaction(SIGSEGV, &action, NULL) == 0);
    map_area(256 * MIB, RWX, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    compile_and_run(write_among_data);
}

static struct toy find_in_place(size_t offset, unsigned id)
{
    uint8_t code[TOY_SLOT];
    return (struct toy){area + offset, toy_emit(code, id), id};
}

/* As SBCL's core: a file that already holds the code, mapped private and RWX. */
static void core_file(void)
{
    uint8_t *image = toy_map(MIB, RW);
    for (size_t i = 0; i < scenario_number(0, 4); i++)
        toy_emit(image + i * STRIDE, i + 1);
    int fd = open("toy.core", O_RDWR | O_CREAT | O_TRUNC, 0666);
    MUST(fd >= 0 && write(fd, image, MIB) == MIB);
    map_area(MIB, RWX, MAP_PRIVATE, fd);
    compile_and_run(find_in_place);
}

/* Through libc's syscall(), as runtimes that avoid interposers do. */
static void through_syscall(void)
{
    area = (uint8_t *)syscall(SYS_mmap, NULL, MIB, RWX, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(area != MAP_FAILED);
    compile_and_run(write_in_place);
}

/* With no libc at all, as Go's JITs: no hook sees it. */
static void raw(void)
{
    const long flags = MAP_PRIVATE | MAP_ANONYMOUS;
#if defined(__x86_64__)
    register long r10 __asm__("r10") = flags, r8 __asm__("r8") = -1, r9 __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "=a"(area)
                     : "a"(SYS_mmap), "D"(0L), "S"(MIB), "d"((long)RWX), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
#else
    register long x0 __asm__("x0") = 0, x1 __asm__("x1") = MIB, x2 __asm__("x2") = RWX;
    register long x3 __asm__("x3") = flags, x4 __asm__("x4") = -1, x5 __asm__("x5") = 0;
    register long x8 __asm__("x8") = SYS_mmap;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8) : "memory");
    area = (uint8_t *)x0;
#endif
    compile_and_run(write_in_place);
}

static struct toy flip_and_overwrite(size_t offset, unsigned id)
{
    (void)offset;
    return flip_whole_area(0, id);
}

/* Each function replaces the last one. */
static void rewrite_wx(void)
{
    map_area(MIB, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    compile_and_run(flip_and_overwrite);
}

SCENARIO_MAIN(PLAY(rwx), PLAY(wx), PLAY(lasting_alias), PLAY(passing_alias), PLAY(shared), PLAY(proc_mem),
              PLAY(heap), PLAY(core_file), PLAY(through_syscall), PLAY(raw), PLAY(rewrite_wx))
