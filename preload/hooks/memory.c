/* Turns the host's calls on memory into events. What takes code away is posted before the call, with a
 * copy of the code; what brings code is posted after it, so its stamp follows perf's own event. */
#include "preload/hooks/memory.h"

#include "os/loaded.h"
#include "os/safe_read.h"
#include "os/sys.h"
#include "preload/engine/life.h"
#include "preload/engine/part.h"
#include "preload/engine/post.h"
#include "preload/hooks/code_pages.h"
#include "preload/hooks/rebind.h"
#include "runtimes/host.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>

/* Copying this much takes about as long as waking the worker and waiting for it. */
enum { COPY_LIMIT = 128 << 10, SMALLEST_PAGE = 4096 };
/* Asking which pages are resident takes the longer the larger the area, and the host pays at each flip. */
enum { SEARCH_LIMIT = 4 << 20 };

/* Pages that cannot be written, and whose code has been copied to the engine since they last could. */
static struct page_set copied_pages;

/* Empty for arguments that the kernel will reject. */
static struct range pages_at(uint64_t address, size_t size)
{
    uint64_t page = sys_page_size(), end = align_up(address + size, page);
    /* The main thread's stack lies just below the usual end of the address space. */
    uint64_t limit = UINT64_MAX >> __builtin_clzll(getauxval(AT_RANDOM) | address | 1);
    return (struct range){address, address % page || end < address || end > limit ? address : end};
}

static bool copy_run(struct range run, uint64_t stamp)
{
    struct posting posting = post_begin(
        &(struct event){.kind = EVENT_COPY, .range = run, .stamp = stamp, .size = range_size(run)});
    if (!posting.slot)
        return false;
    size_t size = safe_read(run.start, event_payload(posting.slot), range_size(run));
    posting.slot->size = size;
    post_end(posting);
    return size == range_size(run);
}

/* Leaves out pages that are not resident: they hold nothing new, and reading them may call on a host's
 * userfaultfd. */
static bool copy_code(struct range range)
{
    unsigned char resident[COPY_LIMIT / SMALLEST_PAGE];
    uint64_t page = sys_page_size(), stamp = sys_now();
    if (sys(SYS_mincore, range.start, range_size(range), resident))
        return copy_run(range, stamp);
    bool whole = true;
    for (size_t at = 0, count = range_size(range) / page, end; at < count; at = end + 1) {
        for (end = at; end < count && (resident[end] & 1);)
            end++;
        if (end > at)
            whole &= copy_run((struct range){range.start + at * page, range.start + end * page}, stamp);
    }
    return whole;
}

/* A large area that only becomes writable is left to the worker: the host would wait at every flip. */
static bool save_code(struct range range, bool doomed)
{
    range = page_set_within(&code_pages, range);
    bool small = range_size(range) <= COPY_LIMIT;
    if (small && copy_code(range))
        return true;
    return (small || doomed) &&
           post_and_wait(&(struct event){.kind = EVENT_RESCUE, .range = range}, NULL, POST_TIMEOUT);
}

/* From the first resident page of `range` to the last, or all of it unless that makes it small enough to
 * copy. */
static struct range used_part(struct range range)
{
    if (range_size(range) <= COPY_LIMIT || range_size(range) > SEARCH_LIMIT)
        return range;
    unsigned char resident[256];
    uint64_t page = sys_page_size();
    struct range used = {0, 0};
    for (uint64_t start = range.start, size; start < range.end; start += size) {
        size = MIN(range.end - start, sizeof resident * page);
        if (sys(SYS_mincore, start, size, resident))
            return range;
        for (size_t at = 0; at < size / page; at++)
            if (resident[at] & 1)
                range_widen(&used, (struct range){start + at * page, start + (at + 1) * page});
        if (range_size(used) > COPY_LIMIT)
            return range;
    }
    return used;
}

/* Copies what a flip has made executable, if that is little: one compilation then arrives as one scan, even
 * where the host opens single pages and closes its whole area, and however late the engine comes to it. */
static bool copy_new_code(struct range range)
{
    uint64_t total = 0;
    for (struct range rest = range, gap; page_set_next_gap(&copied_pages, &rest, SEARCH_LIMIT, &gap);)
        if ((total += range_size(used_part(gap))) > COPY_LIMIT)
            return false;
    bool whole = true;
    for (struct range rest = range, gap;
         whole && page_set_next_gap(&copied_pages, &rest, SEARCH_LIMIT, &gap);) {
        struct range used = used_part(gap);
        whole = range_size(used) <= COPY_LIMIT && copy_code(used);
    }
    if (whole)
        page_set_add(&copied_pages, range);
    return whole;
}

/* Returns whether the code in `range`, which is about to become writable, needs no other copy. */
static bool take_copied(struct range range)
{
    struct range rest = range, gap;
    bool copied = !page_set_next_gap(&copied_pages, &rest, 0, &gap);
    page_set_remove(&copied_pages, range);
    return copied;
}

static void announce_end(struct range range)
{
    save_code(range, true);
    page_set_remove(&code_pages, range);
    page_set_remove(&copied_pages, range);
    post(&(struct event){.kind = EVENT_GONE, .range = range, .stamp = sys_now()}, NULL);
}

static bool holds_code(struct range range)
{
    return code_pages_touch(range) && !engine_owns_thread() && life_is_awake();
}

/* Programs that load libraries or images themselves map named files privately, and never to write. */
static bool is_generated(int prot, int flags, int fd)
{
    struct stat status = {0};
    if (flags & (MAP_STACK | MAP_GROWSDOWN))
        return false;
    return (flags & (MAP_ANONYMOUS | MAP_SHARED)) || (prot & PROT_WRITE) ||
           (sys(SYS_fstat, fd, &status) == 0 && !(S_ISREG(status.st_mode) && status.st_nlink > 0));
}

bool memory_map_begin(struct memory_change *change, uint64_t address, size_t size, int prot, int flags,
                      int fd, uint64_t caller)
{
    struct range range = pages_at(flags & MAP_FIXED ? address : 0, size);
    bool replaces = (flags & MAP_FIXED) && holds_code(range);
    bool brings = (prot & PROT_EXEC) && is_generated(prot, flags, fd) && life_code_comes(caller, prot);
    if (!replaces && !brings)
        return false;
    *change = (struct memory_change){range, brings ? prot : PROT_NONE, flags, caller, .maps = true};
    post_ring->changes_begun++;
    if (replaces)
        announce_end(range);
    return true;
}

bool memory_protect_begin(struct memory_change *change, uint64_t address, size_t size, int prot,
                          uint64_t caller)
{
    struct range range = pages_at(address, size);
    bool known = holds_code(range), executable = prot & PROT_EXEC;
    if (executable ? !range_size(range) || (prot & PROT_GROWSDOWN) || !life_code_comes(caller, prot) : !known)
        return false;
    *change = (struct memory_change){range, prot, 0, caller, .maps = false};
    post_ring->changes_begun++;
    if (prot == PROT_NONE) {
        announce_end(range);
    } else if (!executable) {
        bool saved = take_copied(range) || save_code(range, false);
        post(
            &(struct event){
                .kind = EVENT_PROTECTED, .range = range, .prot = prot, .saved = saved, .stamp = sys_now()},
            NULL);
    } else if (known && (prot & PROT_WRITE) && !take_copied(range) && range_size(range) <= COPY_LIMIT) {
        copy_code(range);
    }
    return true;
}

bool memory_unmap_begin(struct memory_change *change, uint64_t address, size_t size)
{
    struct range range = pages_at(address, size);
    if (!holds_code(range))
        return false;
    *change = (struct memory_change){.range = range};
    post_ring->changes_begun++;
    announce_end(range);
    return true;
}

bool memory_remap_begin(struct memory_change *change, uint64_t address, size_t size, size_t new_size,
                        int flags, uint64_t target, uint64_t caller)
{
    /* With no old size it makes an alias, and leaves the original alone. */
    struct range source = pages_at(address, size ?: 1),
                 replaced = pages_at(target, flags & MREMAP_FIXED ? new_size : 0);
    bool moves_code = holds_code(source), replaces = holds_code(replaced);
    if (!moves_code && !replaces)
        return false;
    *change = (struct memory_change){pages_at(0, new_size), moves_code ? PROT_EXEC : PROT_NONE,
                                     EVENT_REMAPPED, caller, .maps = true};
    post_ring->changes_begun++;
    if (replaces)
        announce_end(replaced);
    if (moves_code && size) {
        /* Our userfaultfd may have split what the host knows as one mapping, and mremap refuses two. */
        post_and_wait(&(struct event){.kind = EVENT_UNTRACK, .range = source}, NULL, POST_TIMEOUT);
        page_set_remove(&copied_pages, source);
        change->source = source;
    }
    return true;
}

static void announce_code(const struct memory_change *change, struct range range)
{
    page_set_add(&code_pages, range);
    post(&(struct event){.kind = change->maps ? EVENT_MAPPED : EVENT_PROTECTED,
                         .range = range,
                         .prot = change->prot,
                         .flags = change->flags,
                         .stamp = sys_now(),
                         .cpu = sys_clock(CLOCK_PROCESS_CPUTIME_ID),
                         .is_rebound = rebind_has_touched(change->caller),
                         .caller = change->caller},
         NULL);
    if (change->maps)
        page_set_remove(&copied_pages, range);
    if (change->maps || (change->prot & PROT_WRITE) || !copy_new_code(range))
        engine_nudge();
}

/* Whether `range` starts in the code of a loaded object, as where a program moves its text to huge pages. */
static bool is_in_object(struct range range)
{
    for (struct loaded object = {0}; loaded_next(&object);) {
        /* Linkers put the code between the headers and the dynamic section. */
        uint64_t start = object.position == 1 ? align_down(getauxval(AT_PHDR), sys_page_size()) : object.bias;
        if (start && range_holds((struct range){start, object.dynamic}, range.start))
            return true;
    }
    return false;
}

void memory_end(const struct memory_change *change, long result)
{
    uint64_t start = change->maps ? (uint64_t)result : change->range.start;
    struct range range = {start, start + range_size(change->range)};
    bool brought = result != -1 && (change->prot & PROT_EXEC);
    if (brought && range_size(change->source)) {
        /* Not taken out of the code pages: another thread may have mapped its own code there by now. */
        uint64_t kept =
            start == change->source.start ? MIN(range.end, change->source.end) : change->source.start;
        post(&(struct event){.kind = EVENT_GONE, .range = {kept, change->source.end}, .stamp = sys_now()},
             NULL);
    }
    if (brought)
        announce_code(change, range);
    /* A failed mprotect may have changed a part. */
    if (result == -1 || change->flags == EVENT_REMAPPED)
        post_ring->doubt = true;
    post_ring->changes_ended++;
    /* Until the text is copied back, a runtime's part would call what is not there. */
    bool replaces_text = brought && change->maps && (change->flags & MAP_FIXED) && is_in_object(range);
    /* The recorder cuts such code only where it is sampled. The worker would have to cut it all. */
    if (replaces_text && !host_is_recorded())
        post(&(struct event){.kind = EVENT_IGNORE, .range = range, .stamp = sys_now()}, NULL);
    if (brought && !replaces_text)
        life_code_came(change->caller, change->flags == EVENT_REMAPPED ? PROT_WRITE : change->prot);
}
