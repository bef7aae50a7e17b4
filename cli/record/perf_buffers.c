/* Maps perf's buffers as large as the user may lock them, and reads them. */
#include "cli/record/perf_buffers.h"

#include "cli/terminal.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { LARGEST_BUFFER = 4 << 20, SMALLEST_BUFFER = 128 << 10 };

int perf_open_event(struct perf_event_attr attributes, pid_t pid, int cpu)
{
    attributes.size = sizeof attributes;
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.disabled = attributes.exclude_kernel = attributes.exclude_hv = attributes.use_clockid = 1;
    attributes.clockid = CLOCK_MONOTONIC;
    long descriptor = syscall(SYS_perf_event_open, &attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    return descriptor < 0 ? -errno : (int)descriptor;
}

void perf_buffers_close(struct perf_buffers *buffers)
{
    vec_each (buffer, &buffers->list) {
        munmap(buffer->page, getpagesize() + buffers->size);
        close(buffer->descriptor);
    }
    vec_free(&buffers->list);
}

static int open_all(struct perf_buffers *buffers)
{
    struct perf_event_attr idle = {
        .config = PERF_COUNT_SW_DUMMY, .watermark = 1, .wakeup_watermark = buffers->size / 4};
    for (int cpu = 0, count = (int)sysconf(_SC_NPROCESSORS_CONF); cpu < count; cpu++) {
        int descriptor = perf_open_event(idle, 0, cpu);
        if (descriptor == -ENODEV) /* the CPU is offline */
            continue;
        if (descriptor < 0)
            return descriptor;
        void *page =
            mmap(NULL, getpagesize() + buffers->size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
        if (page == MAP_FAILED) {
            close(descriptor);
            return -ENOBUFS;
        }
        must(vec_push(&buffers->list, (struct perf_buffer){cpu, descriptor, page}));
    }
    return 0;
}

/* A user may lock only so much memory, less what their other recordings hold. */
int perf_buffers_open(struct perf_buffers *buffers)
{
    int error = -ENOBUFS;
    for (size_t size = LARGEST_BUFFER; error == -ENOBUFS && size >= SMALLEST_BUFFER; size /= 2) {
        *buffers = (struct perf_buffers){.size = size};
        if ((error = open_all(buffers)))
            perf_buffers_close(buffers);
    }
    return error;
}

int perf_buffer_connect(const struct perf_buffer *buffer, int event)
{
    return ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, buffer->descriptor) ? -errno : 0;
}

static void drain(struct perf_event_mmap_page *page, size_t size,
                  void (*take)(void *context, const struct perf_event_header *record), void *context)
{
    static uint64_t joined[(UINT16_MAX + 1) / sizeof(uint64_t)];
    const uint8_t *data = (const uint8_t *)page + getpagesize();
    /* These two pair with the kernel's store of the head and its load of the tail. */
    uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
    for (uint64_t tail = page->data_tail; tail < head;) {
        size_t offset = tail % size, before_end = size - offset;
        const struct perf_event_header *record = (const struct perf_event_header *)(data + offset);
        if (record->size > before_end) {
            memcpy(joined, record, before_end);
            memcpy((uint8_t *)joined + before_end, data, record->size - before_end);
            record = (const struct perf_event_header *)joined;
        }
        take(context, record);
        tail += record->size;
    }
    __atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);
}

void perf_buffers_drain(struct perf_buffers *buffers,
                        void (*take)(void *context, const struct perf_event_header *record), void *context)
{
    vec_each (buffer, &buffers->list)
        drain(buffer->page, buffers->size, take, context);
}
