/* mincore and the page map for residency; userfaultfd and PAGEMAP_SCAN for writes. */
#include "os/page_query.h"

#include "os/file.h"
#include "os/filter.h"
#include "os/sys.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>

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

void page_query_close(struct page_query *query)
{
    page_query_stop_tracking(query);
    file_close(query->pagemap);
}

/* Visits the pages that are in memory or swap, are not the zero page, and are in the categories `required`.
 */
static int scan(struct page_query *query, struct range range, uint64_t flags, uint64_t required,
                page_visitor *visit, void *context)
{
    struct scan_result results[256];
    struct scan_request request = {.size = sizeof request,
                                   .flags = flags,
                                   .end = align_up(range.end, sys_page_size()),
                                   .walk_end = align_down(range.start, sys_page_size()),
                                   .vector = (uintptr_t)results,
                                   .vector_length = COUNT_OF(results),
                                   .inverted = PAGE_ZERO,
                                   .required = required | PAGE_ZERO,
                                   .any_of = PAGE_PRESENT | PAGE_SWAPPED,
                                   .returned = required};
    while (request.walk_end > request.start && request.walk_end < request.end) {
        request.start = request.walk_end;
        long count = control(query->pagemap, REQUEST_SCAN, &request);
        if (count < 0)
            return (int)count;
        for (long i = 0; i < count; i++)
            visit(context,
                  range_clip(range, results[i].range)); /* NOLINT(clang-analyzer-core.CallAndMessage) */
    }
    return 0;
}

enum { BATCH_PAGES = 4096 };

/* Sets the low bit of a byte for each resident page, as mincore does. */
static int ask_pagemap(struct page_query *query, uint64_t first_page, size_t count, unsigned char *resident)
{
    enum { PRESENT_BIT = 63, SWAPPED_BIT = 62 };
    uint64_t entries[BATCH_PAGES];
    size_t size = count * sizeof *entries;
    long got =
        query->pagemap ? file_read(query->pagemap, first_page * sizeof *entries, entries, size) : -ENOENT;
    if (got != (long)size)
        return got < 0 ? (int)got : -EIO;
    for (size_t i = 0; i < count; i++)
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): the read has filled them */
        resident[i] = (entries[i] >> PRESENT_BIT | entries[i] >> SWAPPED_BIT) & 1;
    return 0;
}

static int ask_residency(struct page_query *query, uint64_t address, size_t count, unsigned char *resident)
{
    size_t page = sys_page_size();
    long error = query->without_mincore ? -EPERM : sys(SYS_mincore, address, count * page, resident);
    query->without_mincore = error == -EPERM || error == -ENOSYS;
    return error ? ask_pagemap(query, address / page, count, resident) : 0;
}

int page_query_resident(struct page_query *query, struct range range, page_visitor *visit, void *context)
{
    /* Reading the page map takes time for each page of a reservation. Some filters kill on an unknown ioctl.
     */
    if (query->without_mincore && !query->without_scan && !filter_inherited()) {
        if (!scan(query, range, 0, 0, visit, context))
            return 0;
        query->without_scan = true;
    }
    static const unsigned char nothing[BATCH_PAGES];
    unsigned char resident[BATCH_PAGES];
    uint64_t page = sys_page_size();
    for (uint64_t at = align_down(range.start, page); at < range.end; at += BATCH_PAGES * page) {
        size_t count = MIN(BATCH_PAGES, align_up(range.end - at, page) / page);
        int error = ask_residency(query, at, count, resident);
        if (error)
            return error;
        for (size_t first = memcmp(resident, nothing, count) ? 0 : count, end; first < count;
             first = end + 1) {
            for (end = first; end < count && (resident[end] & 1);)
                end++;
            if (end > first)
                visit(context, range_clip(range, (struct range){at + first * page, at + end * page}));
        }
    }
    return 0;
}

int page_query_open_userfaults(void)
{
    return sys(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | USER_MODE_ONLY);
}

int page_query_start_tracking(struct page_query *query)
{
    struct uffdio_api api = {.api = UFFD_API, .features = FEATURE_WP_ASYNC | FEATURE_WP_UNPOPULATED};
    struct scan_request probe = {.size = sizeof probe};
    return control(query->userfaults, UFFDIO_API, &api) ?: control(query->pagemap, REQUEST_SCAN, &probe);
}

void page_query_stop_tracking(struct page_query *query)
{
    file_close(query->userfaults);
    query->userfaults = NULL;
}

int page_query_track(struct page_query *query, struct range range, bool on)
{
    struct uffdio_register request = {{range.start, range_size(range)}, UFFDIO_REGISTER_MODE_WP, 0};
    return control(query->userfaults, on ? UFFDIO_REGISTER : UFFDIO_UNREGISTER, &request);
}

/* Resident pages only: arming the others would build page tables for a whole reservation. */
int page_query_written(struct page_query *query, struct range range, bool arm, page_visitor *visit,
                       void *context)
{
    return scan(query, range, SCAN_TRACKED_ONLY | (arm ? SCAN_ARM : 0), PAGE_WRITTEN, visit, context);
}
