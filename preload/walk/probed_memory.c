/* A probe of one page is a system call, 0.3 us where we measured. One call that copies a byte from each of
 * many pages takes 15 us with the cold caches of a sample, so a large set of recent pages is probed that way.
 */
#include "preload/walk/probed_memory.h"

#include "os/safe_read.h"
#include "os/sys.h"
#include "preload/sampler/outbox.h"
#include "preload/walk/removals.h"
#include "runtimes/host.h"

#include <stdatomic.h>
#include <sys/uio.h>

enum {
    PAGE = 4096, /* or a part of a larger one */
    SLOT_BITS = 10,
    MOST_FAILURES = 512,    /* learning a layout tries many numbers that only look like pointers */
    OLDEST_LIKELY_PAGE = 4, /* in samples */
    SMALLEST_BATCH = 48,
};
_Static_assert(PROBED_SLOTS == 1 << SLOT_BITS, "hash_address fills the set");

static uint16_t *find_slot(struct probed_memory *memory, uint64_t page)
{
    size_t index = hash_address(page, SLOT_BITS);
    while (memory->slots[index] && align_down(memory->pages[memory->slots[index] - 1], PAGE) != page)
        index = (index + 1) % PROBED_SLOTS;
    return &memory->slots[index];
}

static void take_slot(struct probed_memory *memory, uint16_t *slot, uint64_t page_and_age)
{
    if (!*slot)
        *slot = ++memory->count;
    memory->pages[*slot - 1] = page_and_age;
}

static bool is_going(uint64_t page)
{
    page = align_down(page, sys_page_size());
    return removals_touch((struct range){page, page + sys_page_size()});
}

/* The kernel stops at the first byte that it cannot fetch. It only writes to `bytes`. */
static void probe_likely_pages(struct probed_memory *memory)
{
    struct iovec pages[LIKELY_PAGES];
    char bytes[LIKELY_PAGES];
    size_t count = 0;
    for (; count < LIKELY_PAGES; count++) {
        uint64_t page = atomic_load_explicit(&memory->likely->pages[count], memory_order_relaxed);
        if (!page || is_going(page))
            break;
        pages[count] = (struct iovec){(void *)page, 1};
    }
    if (count < SMALLEST_BATCH || !outbox_may_read_self())
        return;
    long readable =
        sys(SYS_process_vm_writev, memory->target.pid, pages, count, (&(struct iovec){bytes, count}), 1, 0);
    for (long i = 0; i < readable; i++) {
        uint64_t page_and_age = (uintptr_t)pages[i].iov_base;
        take_slot(memory, find_slot(memory, align_down(page_and_age, PAGE)), page_and_age + 1);
    }
}

static bool is_readable(struct probed_memory *memory, uint64_t page)
{
    uint16_t *slot = find_slot(memory, page);
    if (!*slot) {
        if (!page || is_going(page) || memory->count == MOST_PROBED_PAGES ||
            memory->failures == MOST_FAILURES)
            return false;
        if (safe_read_probe(page)) {
            memory->failures++;
            return false;
        }
    }
    take_slot(memory, slot, page);
    return true;
}

static size_t read_probed(struct target *target, uint64_t address, void *out, size_t size)
{
    struct probed_memory *memory = (struct probed_memory *)target;
    if (!memory->has_begun) {
        memory->has_begun = true;
        memset(memory->slots, 0, sizeof memory->slots);
        probe_likely_pages(memory);
    }
    size_t readable = 0;
    while (readable < size && is_readable(memory, align_down(address + readable, PAGE)))
        readable = align_down(address + readable, PAGE) + PAGE - address;
    if (size == sizeof(uint64_t) && readable >= size)
        memcpy(out, (const void *)address, sizeof(uint64_t));
    else if (readable)
        memcpy(out, (const void *)address, MIN(size, readable));
    return MIN(size, readable);
}

void probed_memory_open(struct probed_memory *memory, struct likely_pages *likely, int tid)
{
    static const struct target_calls calls = {.read = read_probed};
    memory->target = (struct target){.calls = &calls, .pid = tid};
    memory->likely = likely;
    memory->count = memory->failures = 0;
    memory->has_begun = false;
    removals_hold();
}

void probed_memory_close(struct probed_memory *memory)
{
    removals_release();
    if (!memory->has_begun)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < memory->count && kept < LIKELY_PAGES; i++) {
        uint64_t page_and_age = memory->pages[i];
        if (page_and_age % PAGE < OLDEST_LIKELY_PAGE)
            atomic_store_explicit(&memory->likely->pages[kept++], page_and_age, memory_order_relaxed);
    }
    if (kept < LIKELY_PAGES)
        atomic_store_explicit(&memory->likely->pages[kept], 0, memory_order_relaxed);
}

/* Where a filter forbids the copy, a probe just before the read is the best that is left. */
static size_t read_racing(struct target *target, uint64_t address, void *out, size_t size)
{
    (void)target;
    size_t done = safe_read(address, out, size);
    while (done < size && !safe_read_probe(address + done)) {
        size_t piece = MIN(size - done, PAGE - (address + done) % PAGE);
        memcpy((char *)out + done, (const void *)(address + done), piece);
        done += piece;
    }
    return done;
}

struct target *racing_memory(void)
{
    static const struct target_calls calls = {.read = read_racing};
    static struct target target = {.calls = &calls};
    return &target;
}
