/* mincore and /proc/self/pagemap for residency; userfaultfd and PAGEMAP_SCAN for writes. */
#include "capture/watcher/kernel.h"

#include "os/file.h"
#include "os/sys.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

/* The kernel's interface as of Linux 6.7, which the headers we build with may lack. */
enum {
    USER_MODE_ONLY = 1,
    FEATURE_WP_UNPOPULATED = 1 << 13,
    FEATURE_WP_ASYNC = 1 << 15,
    SCAN_ARM = 1 << 0,
    SCAN_TRACKED_ONLY = 1 << 1,
    PAGE_WRITTEN = 1 << 1,
    PAGE_PRESENT = 1 << 3,
    PAGE_SWAPPED = 1 << 4,
    PAGE_ZERO = 1 << 5,
};

struct scan_request {
    uint64_t size, flags, start, end, walk_end, vector, vector_length, max_pages;
    uint64_t inverted, required, any_of, returned;
};

struct scan_result {
    struct range range;
    uint64_t categories;
};

#define REQUEST_SCAN _IOWR('f', 16, struct scan_request)

static long control(struct file *file, unsigned long request, void *argument)
{
    int fd = file ? file_fd(file) : -EBADF;
    return fd < 0 ? fd : sys(SYS_ioctl, fd, request, argument);
}

void kernel_open(struct kernel *kernel)
{
    if (!kernel->pagemap)
        file_open(&kernel->pagemap, "/proc/thread-self/pagemap", O_RDONLY);
}

enum { BATCH_PAGES = 4096 };

/* Sets the low bit of a byte for each resident page, as mincore does. */
static int ask_pagemap(struct kernel *kernel, uint64_t first_page, size_t count, unsigned char *resident)
{
    enum { PRESENT_BIT = 63, SWAPPED_BIT = 62 };
    uint64_t entries[BATCH_PAGES];
    size_t size = count * sizeof *entries;
    long got =
        kernel->pagemap ? file_read(kernel->pagemap, first_page * sizeof *entries, entries, size) : -ENOENT;
    if (got != (long)size)
        return got < 0 ? (int)got : -EIO;
    for (size_t i = 0; i < count; i++)
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): the read has filled them */
        resident[i] = (entries[i] >> PRESENT_BIT | entries[i] >> SWAPPED_BIT) & 1;
    return 0;
}

static int ask_residency(struct kernel *kernel, uint64_t address, size_t count, unsigned char *resident)
{
    size_t page = sys_page_size();
    long error = kernel->without_mincore ? -EPERM : sys(SYS_mincore, address, count * page, resident);
    kernel->without_mincore = error == -EPERM || error == -ENOSYS;
    return error ? ask_pagemap(kernel, address / page, count, resident) : 0;
}

int kernel_resident(struct kernel *kernel, struct range range, kernel_report *report, void *context)
{
    static const unsigned char nothing[BATCH_PAGES];
    unsigned char resident[BATCH_PAGES];
    uint64_t page = sys_page_size();
    for (uint64_t at = align_down(range.start, page); at < range.end; at += BATCH_PAGES * page) {
        size_t count = MIN(BATCH_PAGES, align_up(range.end - at, page) / page);
        int error = ask_residency(kernel, at, count, resident);
        if (error)
            return error;
        for (size_t first = memcmp(resident, nothing, count) ? 0 : count, end; first < count;
             first = end + 1) {
            for (end = first; end < count && (resident[end] & 1);)
                end++;
            if (end > first)
                report(context, range_clip(range, (struct range){at + first * page, at + end * page}));
        }
    }
    return 0;
}

int kernel_start_tracking(struct kernel *kernel)
{
    int fd = sys(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | USER_MODE_ONLY);
    int error = fd < 0 ? fd : file_adopt(&kernel->userfaults, fd);
    struct uffdio_api api = {.api = UFFD_API, .features = FEATURE_WP_ASYNC | FEATURE_WP_UNPOPULATED};
    struct scan_request probe = {.size = sizeof probe};
    if (!error)
        error = control(kernel->userfaults, UFFDIO_API, &api);
    if (!error)
        error = control(kernel->pagemap, REQUEST_SCAN, &probe);
    if (error)
        kernel_stop_tracking(kernel);
    return error;
}

void kernel_stop_tracking(struct kernel *kernel)
{
    file_close(kernel->userfaults);
    kernel->userfaults = NULL;
}

int kernel_track(struct kernel *kernel, struct range range)
{
    struct uffdio_register request = {{range.start, range_size(range)}, UFFDIO_REGISTER_MODE_WP, 0};
    return control(kernel->userfaults, UFFDIO_REGISTER, &request);
}

void kernel_untrack(struct kernel *kernel, struct range range)
{
    control(kernel->userfaults, UFFDIO_UNREGISTER, &(struct uffdio_range){range.start, range_size(range)});
}

long kernel_faults(void)
{
    struct rusage usage = {0};
    return sys(SYS_getrusage, RUSAGE_SELF, &usage) ?: usage.ru_minflt + usage.ru_majflt;
}

int kernel_written(struct kernel *kernel, struct range range, bool arm, kernel_report *report, void *context)
{
    struct scan_result results[256];
    /* Resident pages only: arming the others would build page tables for a whole reservation. */
    struct scan_request request = {.size = sizeof request,
                                   .flags = SCAN_TRACKED_ONLY | (arm ? SCAN_ARM : 0),
                                   .end = align_up(range.end, sys_page_size()),
                                   .walk_end = align_down(range.start, sys_page_size()),
                                   .vector = (uintptr_t)results,
                                   .vector_length = COUNT_OF(results),
                                   .inverted = PAGE_ZERO,
                                   .required = PAGE_WRITTEN | PAGE_ZERO,
                                   .any_of = PAGE_PRESENT | PAGE_SWAPPED,
                                   .returned = PAGE_WRITTEN};
    while (request.walk_end > request.start && request.walk_end < request.end) {
        request.start = request.walk_end;
        long count = control(kernel->pagemap, REQUEST_SCAN, &request);
        if (count < 0)
            return (int)count;
        for (long i = 0; i < count; i++)
            report(context,
                   range_clip(range, results[i].range)); /* NOLINT(clang-analyzer-core.CallAndMessage) */
    }
    return 0;
}
