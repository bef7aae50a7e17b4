/* Hosts that do unusual things with their code's memory. */
#include "tests/preload/hosts/host.h"

#include "basics.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/userfaultfd.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

static void results_and_errno(void)
{
    size_t page = toy_page();
    uint8_t *area = host_begin(), *spare = toy_map(4 * page, RW);
    SHOW(mmap(NULL, 0, RWX, ANONYMOUS, -1, 0));
    SHOW(mmap(NULL, SIZE_MAX, RWX, ANONYMOUS, -1, 0));
    SHOW(mmap(NULL, page, RX, MAP_SHARED, -1, 0));
    SHOW(mmap(area + 1, page, RWX, ANONYMOUS | MAP_FIXED, -1, 0));
    SHOW(mmap(area, page, RWX, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0));
    SHOW(mmap(spare, page, RWX, ANONYMOUS | MAP_FIXED, -1, 0));
    SHOW(mprotect(area + 1, page, RX));
    SHOW(mprotect(area, SIZE_MAX, RX));
    SHOW(mprotect(area, 0, RX));
    SHOW(mprotect(NULL, page, RX));
    SHOW(mprotect(spare, 4 * page, RX));
    SHOW(pkey_mprotect(area, page, RX, 999));
    SHOW(mremap(area, MIB, 0, 0));
    SHOW(mremap(area + 1, page, page, 0));
    SHOW(mremap(spare, 4 * page, page, 0));
    SHOW(munmap(area + 1, page));
    SHOW(munmap(area, 0));
    SHOW(munmap(area, SIZE_MAX));
    SHOW(munmap(spare, page));
    SHOW(syscall(SYS_mprotect, area + 1, page, RX));
    SHOW(syscall(SYS_getpid));
    SHOW(syscall(-1));
    SHOW(open("/no/such/file", O_WRONLY));
    SHOW(ioctl(-1, UFFDIO_REGISTER, NULL));
    host_go_on(area);
}

static void execute_only(void)
{
    uint8_t *area = toy_map(MIB, RW);
    for (size_t i = 0; i < 3; i++) {
        MUST(mprotect(area, MIB, RW) == 0);
        struct toy toy = toy_write(area + i * TOY_SLOT, i + 1);
        MUST(mprotect(area, MIB, PROT_EXEC) == 0);
        toy_run(toy, 10);
    }
}

/* As V8 does. Where the processor has no keys, -1 stands for none. */
static void protection_keys(void)
{
    uint8_t *area = toy_map(MIB, PROT_NONE);
    int key = pkey_alloc(0, PKEY_DISABLE_ACCESS);
    MUST(pkey_mprotect(area, MIB, RWX, key) == 0);
    for (size_t i = 0; i < 3; i++) {
        MUST(key < 0 || pkey_set(key, 0) == 0);
        struct toy toy = toy_write(area + i * TOY_SLOT, i + 1);
        MUST(key < 0 || pkey_set(key, PKEY_DISABLE_ACCESS) == 0);
        toy_run(toy, 10);
    }
}

static void fill_huge(uint8_t *area)
{
    for (size_t i = 0; i < 4; i++)
        toy_run(toy_write(area + i * MIB + TOY_SLOT, i + 1), 10);
}

static void transparent_huge_pages(void)
{
    uint8_t *area = (uint8_t *)align_up((uintptr_t)toy_map(6 * MIB, RWX), 2 * MIB);
    SHOW(madvise(area, 4 * MIB, MADV_HUGEPAGE));
    fill_huge(area);
}

static void reserved_huge_pages(void)
{
    uint8_t *area = mmap(NULL, 4 * MIB, RWX, ANONYMOUS | MAP_HUGETLB, -1, 0);
    host_needs(area != MAP_FAILED, "two huge pages (sysctl vm.nr_hugepages)");
    fill_huge(area);
}

/* Code moves, and its area grows and shrinks. A range that we had split in two could not be moved. */
static void with_mremap(void)
{
    uint8_t *area = host_begin();
    struct toy toy = toy_write(area + TOY_SLOT, 4);
    area = mremap(area, MIB, 8 * MIB, MREMAP_MAYMOVE | MREMAP_FIXED, toy_map(8 * MIB, PROT_NONE));
    MUST(area != MAP_FAILED);
    toy.code = area + TOY_SLOT;
    toy_run(toy, 10);
    toy_run(toy_write(area + 7 * MIB, 5), 0);
    MUST(mremap(area, 8 * MIB, MIB, 0) == area);
    host_go_on(area);
}

/* Only a part of one mapping is code for a while; afterwards the kernel must see one mapping again. */
static void mremap_after_code(void)
{
    uint8_t *area = memset(toy_map(MIB, RW), 0, MIB);
    toy_run(toy_flip(area + MIB / 2, 1), 10);
    toy_sleep(100);
    MUST(mprotect(area, MIB, RW) == 0);
    SHOW(mremap(area, MIB, 64 * MIB, MREMAP_MAYMOVE));
}

static bool is_dumped(const char *path, const uint8_t *code, size_t size)
{
    static uint8_t dump[1 << 16];
    int fd = open(path, O_RDONLY);
    if (fd < 0)
        return false;
    ssize_t got = read(fd, dump, sizeof dump);
    MUST(got >= 0 && close(fd) == 0);
    return memmem(dump, got, code, size);
}

/* For code that is about to vanish past all hooks, which only a scan can save. A bare run does not wait. */
static void await_dump(unsigned id)
{
    const char *folder = getenv("JITSPY_DIR");
    if (!folder || !getenv("LD_PRELOAD"))
        return;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/jit-%d.dump", folder, getpid());
    uint8_t code[TOY_SLOT];
    size_t size = toy_emit(code, id);
    for (uint64_t deadline = toy_now() + 10 * SECOND; !is_dumped(path, code, size); toy_sleep(10))
        MUST(toy_now() < deadline);
}

static void dont_need(void)
{
    uint8_t *area = host_begin();
    for (unsigned id = 2; id <= 4; id++) {
        /* New code counts from the last scan before it, so one must come after the old code's run. */
        toy_write(area + id * toy_page(), 10 + id);
        await_dump(10 + id);
        await_dump(id - 1);
        SHOW(madvise(area, MIB, MADV_DONTNEED));
        say("the first byte is %d", *area);
        toy_run(toy_write(area, id), 10);
    }
}

/* To touch the mapping beyond the file's end is SIGBUS. */
static void truncated_memfd(void)
{
    int fd = memfd_create("code", 0);
    MUST(ftruncate(fd, MIB) == 0);
    uint8_t *area = mmap(NULL, MIB, RWX, MAP_SHARED, fd, 0);
    MUST(area != MAP_FAILED);
    toy_run(toy_write(area + MIB / 2, 1), 10);
    await_dump(1);
    MUST(ftruncate(fd, 0) == 0);
    toy_once(2);
    toy_sleep(100);
    MUST(ftruncate(fd, toy_page()) == 0);
    toy_run(toy_write(area, 3), 10);
    MUST(munmap(area, MIB) == 0);
}

static long status_kib(const char *field)
{
    char text[4096] = "";
    int fd = open("/proc/self/status", O_RDONLY);
    MUST(read(fd, text, sizeof text - 1) > 0 && close(fd) == 0);
    const char *line = strstr(text, field);
    MUST(line);
    return strtol(line + strlen(field), NULL, 10);
}

/* To walk it would cost 128 MiB of page tables. */
static void vast_reservation(void)
{
    const size_t quarter = MIB * 16 * 1024;
    uint8_t *area = toy_map(4 * quarter, RWX);
    for (size_t i = 0; i < 4; i++)
        toy_run(toy_write(area + i * quarter + quarter / 2, i + 1), 30);
    toy_sleep(100);
    MUST(status_kib("VmPTE:") < 2048 && status_kib("VmRSS:") < 16384);
}

static void untouched_pages_stay_away(void)
{
    enum { PAGES = 256 };
    uint8_t *area = mmap(NULL, PAGES * toy_page(), RWX, MAP_SHARED | MAP_ANONYMOUS, -1, 0), resident[PAGES];
    MUST(area != MAP_FAILED);
    toy_run(toy_write(area + PAGES / 2 * toy_page(), 1), 10);
    toy_sleep(100);
    MUST(mincore(area, PAGES * toy_page(), resident) == 0);
    int count = 0;
    for (int i = 0; i < PAGES; i++)
        count += resident[i] & 1;
    say("%d pages are resident", count);
}

/* The host fills a missing page of its code area itself. Nobody serves faults there: ours would hang. */
static void own_userfaultfd(void)
{
    uint8_t *area = host_begin(), *source = toy_map(toy_page(), RW), *target = area + MIB / 2;
    int fd = syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY);
    host_needs(fd >= 0, "userfaultfd");
    struct uffdio_register range = {{(uintptr_t)area, MIB}, UFFDIO_REGISTER_MODE_MISSING, 0};
    MUST(ioctl(fd, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) == 0);
    MUST(ioctl(fd, UFFDIO_REGISTER, &range) == 0);
    toy_run(toy_write(area + TOY_SLOT, 2), 10);
    toy_sleep(100);
    struct toy toy = toy_write(source, 3);
    struct uffdio_copy copy = {.dst = (uintptr_t)target, .src = (uintptr_t)source, .len = toy_page()};
    MUST(ioctl(fd, UFFDIO_COPY, &copy) == 0);
    toy.code = target;
    toy_run(toy, 10);
    SHOW(read(fd, &(struct uffd_msg){0}, sizeof(struct uffd_msg)));
}

SCENARIO_MAIN(PLAY(results_and_errno), PLAY(execute_only), PLAY(protection_keys),
              PLAY(transparent_huge_pages), PLAY(reserved_huge_pages), PLAY(with_mremap),
              PLAY(mremap_after_code), PLAY(dont_need), PLAY(truncated_memfd), PLAY(vast_reservation),
              PLAY(untouched_pages_stay_away), PLAY(own_userfaultfd))
