/* The sampler's part in the life of the process: which threads sample themselves, and from when. */
#include "sampler.h"

#include "os/filter.h"
#include "os/maps.h"
#include "os/sys.h"
#include "preload/engine/part.h"
#include "preload/engine/recorder.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

/* Reading the maps takes at most one part in this many of the time. */
enum { MAPS_BUDGET = 1000 };
#define MAPS_INTERVAL (150 * MILLISECOND)

static _Atomic bool started, has_walker;
static _Atomic bool sampled; /* since the maps were last sent */
static _Atomic uint64_t maps_due;

void sampler_note_sample(void)
{
    /* The first maps go out at once, as the process may soon crash. */
    if (!sampled && !atomic_exchange(&sampled, true) && !maps_due && !outbox->perf_period &&
        recorder_home() == HOME_HOST)
        engine_nudge();
}

static void append_mapping(struct message *message, const struct mapping *mapping)
{
    size_t path_size = strlen(mapping->path) + 1;
    size_t size = align_up(sizeof(struct message_mapping) + path_size, 8);
    if (size > MESSAGE_CAPACITY - message->size)
        return;
    struct message_mapping *entry = (struct message_mapping *)(message->bytes + message->size);
    *entry = (struct message_mapping){mapping->range, mapping->offset, mapping->device,
                                      mapping->inode, mapping->shared, size};
    memcpy(entry->path, mapping->path, path_size);
    message->size += size;
}

static bool send_maps(uint64_t now)
{
    struct maps maps = {0};
    struct outbox_ticket ticket;
    struct message *message = maps_read(&maps) ? NULL : outbox_reserve(&ticket, MESSAGE_MAPS, now);
    /* Libraries go first: a JIT's own mappings can number more than fit. */
    for (int libraries = 1; message && libraries >= 0; libraries--)
        vec_each (mapping, &maps.mappings)
            if (mapping->prot & PROT_EXEC && (*mapping->path && !mapping->shared) == libraries)
                append_mapping(message, mapping);
    if (message)
        outbox_publish(ticket);
    maps_free(&maps);
    return message;
}

/* There is a worker to call this only where the recorder cannot read our maps itself. */
static void sampler_poll(uint64_t now, bool last)
{
    if (!outbox || outbox->perf_period || (now < maps_due && !last) || !atomic_exchange(&sampled, false))
        return;
    uint64_t before = sys_clock(CLOCK_THREAD_CPUTIME_ID);
    if (!send_maps(sys_now()))
        sampled = true;
    maps_due = now + MAX(MAPS_INTERVAL, (sys_clock(CLOCK_THREAD_CPUTIME_ID) - before) * MAPS_BUDGET);
}

bool sampler_has_walker(void)
{
    return has_walker;
}

bool sampler_wants_thread(bool is_first)
{
    bool young = outbox && outbox->wants_young && (is_first || outbox_shares_pids());
    return outbox && (!outbox->perf_period || has_walker || young) && sys_now() < outbox->until &&
           sys(SYS_getpid) == outbox_own_pid() && action_install();
}

bool sampler_start(void)
{
    if (started || atomic_exchange(&started, true))
        return outbox;
    const char *address = getenv(SAMPLE_RING_VARIABLE);
    if (!address || !outbox_attach(address))
        return false;
    outbox_begin_image(false);
    thread_mark_first();
    if (sampler_wants_thread(true))
        thread_adopt();
    return true;
}

void sampler_follow_walker(void)
{
    if (!sampler_start() || atomic_exchange(&has_walker, true) || !outbox->perf_period ||
        !sampler_wants_thread(false))
        return;
    thread_adopt();
    thread_call_others();
}

void sampler_before_filter(const struct filter *filter)
{
    if (!outbox || filter_would_allow(filter, SYS_rt_sigreturn))
        return;
    action_withdraw();
    outbox_count_drops(DROP_THREAD, 1);
}

static void sampler_load(void)
{
    sampler_start();
}

static void sampler_forked(void)
{
    if (!outbox)
        return;
    sampled = false;
    maps_due = 0;
    outbox_begin_image(true);
    timer_forked();
    if (sampler_wants_thread(true))
        thread_adopt();
}

const struct part sampler_part = {.load = sampler_load, .poll = sampler_poll, .forked = sampler_forked};
