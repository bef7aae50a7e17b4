/* Placing and running the toys' functions, and the log of the truth. */
#include "tests/support/toy.h"

#include "basics.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* About 100 microseconds a call, beside which reading the clock is nothing. */
enum { SPIN_COUNT = 30000, CHECK_COUNT = 3 };

void toy_fail(const char *file, int line, const char *text)
{
    fprintf(stderr, "%s:%d: %s failed (errno: %s)\n", file, line, text, strerror(errno));
    _exit(99);
}

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;
    MUST(clock_gettime(clock, &now) == 0);
    return now.tv_sec * SECOND + now.tv_nsec;
}

uint64_t toy_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

void toy_sleep(unsigned milliseconds)
{
    struct timespec rest = {milliseconds / 1000, milliseconds % 1000 * MILLISECOND};
    while (nanosleep(&rest, &rest))
        MUST(errno == EINTR);
}

size_t toy_page(void)
{
    return sysconf(_SC_PAGESIZE);
}

uint8_t *toy_map(size_t size, int prot)
{
    void *memory = mmap(NULL, size, prot, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    MUST(memory != MAP_FAILED);
    return memory;
}

struct toy toy_write(uint8_t *code, unsigned id)
{
    return (struct toy){code, toy_emit(code, id), id};
}

struct toy toy_flip(uint8_t *code, unsigned id)
{
    uint8_t scratch[TOY_SLOT];
    uint8_t *start = (uint8_t *)align_down((uintptr_t)code, toy_page());
    size_t size = code + toy_emit(scratch, id) - start;
    MUST(mprotect(start, size, RW) == 0);
    struct toy toy = toy_write(code, id);
    MUST(mprotect(start, size, RX) == 0);
    return toy;
}

void toy_spin(struct toy toy, unsigned milliseconds)
{
    uint32_t (*function)(uint32_t) = (uint32_t(*)(uint32_t))toy.code;
    __builtin___clear_cache((char *)toy.code, (char *)toy.code + toy.size);
    MUST(function(CHECK_COUNT) == toy_result(toy.id, CHECK_COUNT));
    if (!milliseconds)
        return;
    uint64_t end = read_clock(CLOCK_THREAD_CPUTIME_ID) + milliseconds * MILLISECOND;
    while (read_clock(CLOCK_THREAD_CPUTIME_ID) < end)
        function(SPIN_COUNT);
}

static char *put_hex(char *out, uint64_t value, int digits)
{
    while (digits--)
        *out++ = "0123456789abcdef"[value >> 4 * digits & 15];
    return out;
}

/* The file is opened each time, so that a host may do as it likes with its descriptors. */
static void log_truth(struct toy toy, uint64_t from, uint64_t until)
{
    const char *path = getenv("TOY_TRUTH");
    if (!path)
        return;
    const uint64_t fields[] = {getpid(), toy.id, from, until, (uintptr_t)toy.code};
    uint8_t code[TOY_SLOT];
    char line[COUNT_OF(fields) * 17 + 2 * sizeof code + 1], *at = line;
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        at = put_hex(at, fields[i], 16);
        *at++ = ' ';
    }
    size_t size = toy_emit(code, toy.id); /* the real ones may be execute-only */
    for (size_t i = 0; i < size; i++)
        at = put_hex(at, code[i], 2);
    *at++ = '\n';
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    MUST(fd >= 0 && write(fd, line, at - line) == at - line && close(fd) == 0);
}

void toy_run(struct toy toy, unsigned milliseconds)
{
    uint64_t from = toy_now();
    toy_spin(toy, milliseconds);
    log_truth(toy, from, toy_now());
}

struct toy toy_once(unsigned id)
{
    uint8_t *page = toy_map(toy_page(), RW);
    struct toy toy = toy_write(page, id);
    MUST(mprotect(page, toy_page(), RX) == 0);
    toy_run(toy, 20);
    return toy;
}
