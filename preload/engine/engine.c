/* Keeps the one capture of this process, with its descriptors and its heap. */
#include "preload/engine/engine.h"

#include "capture/capture.h"
#include "os/file.h"
#include "os/log.h"
#include "os/safe_read.h"
#include "os/sys.h"
#include "preload/engine/part.h"
#include "preload/engine/post.h"
#include "preload/engine/recorder.h"
#include "preload/heap.h"
#include "runtimes/host.h"

#include <linux/capability.h>
#include <sys/mman.h>

static struct {
    struct target *target;
    struct capture *capture;
    uint64_t
        forked; /* when, if the capture is still the parent's: most children call exec before they need it */
    uint64_t trimmed; /* when the heap last gave back its spare blocks */
    bool acquired, lasting;
} engine;

static atomic_bool off, has_files;

bool engine_is_on(void)
{
    return !off;
}

void engine_set_on(bool on)
{
    off = !on;
}

bool engine_has_files(void)
{
    return has_files;
}

static int open_capture(void)
{
    engine.target = engine.target ?: target_open_self();
    if (!engine.target)
        return -ENOMEM;
    engine.target->pid = (int)recorder_pid() ?: engine.target->pid;
    engine.capture = capture_open(&(struct capture_setup){
        engine.target, post_ring, &settings, .parse_gdb_entry = runtimes_parse_gdb_entry,
        .list_image = names_list_image, .look_up = names_look_up});
    return engine.capture ? 0 : -ENOMEM;
}

/* Opens the capture and our descriptors, unless that is done. Returns whether there is work to be done. */
static bool get_ready(void)
{
    if (off || engine.acquired)
        return !off;
    engine.acquired = true;
    if (engine.forked)
        capture_forked(engine.capture, engine.forked);
    engine.forked = 0;
    files_acquire();
    int error = (engine.capture ? 0 : open_capture()) ?: engine.target->calls->prepare(engine.target);
    if (error) {
        log_warn("standing down: cannot %s: %E", engine.capture ? "read the host's memory" : "start", error);
        off = true;
        return false;
    }
    if (engine.lasting)
        capture_set_lasting(engine.capture, true);
    return true;
}

/* For the host's threads, which cannot ask the capture. */
static void publish(void)
{
    has_files = capture_has_files(engine.capture);
    if (!capture_is_on(engine.capture))
        off = true;
}

static void mirror(const struct mirrored_call *call)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    if (call->number == SYS_capset)
        sys(SYS_capset, &header, call->capabilities);
    else
        sys(call->number, call->args[0], call->args[1], call->args[2], call->args[3], call->args[4]);
}

void engine_drain(void)
{
    /* Only what is there now, or a busy host would keep us from ever writing. */
    uint64_t end = post_ring->head;
    for (struct event event; ring_first(post_ring, end, &event); ring_pop(post_ring)) {
        if (!get_ready())
            continue;
        capture_handle(engine.capture, &event);
        if (event.kind == EVENT_MIRROR && engine.lasting)
            mirror(event.payload);
        else if (event.kind == EVENT_LAST || event.kind == EVENT_EXIT)
            engine_last_scan(event.kind == EVENT_EXIT);
        publish();
    }
}

/* A recording that is finished stays as it is. */
static bool may_write(void)
{
    if (recorder_has_finished())
        off = true;
    return get_ready();
}

struct next_scan engine_step(void)
{
    if (!may_write())
        return (struct next_scan){NEVER, NEVER};
    struct next_scan next = capture_step(engine.capture);
    uint64_t now = sys_now();
    parts_poll(now, false);
    /* A spare block keeps every page that any of its users touched, so they go now and then in any case. */
    if (!capture_is_busy(engine.capture) || now - engine.trimmed > SECOND) {
        heap_trim();
        engine.trimmed = now;
    }
    publish();
    return next;
}

void engine_last_scan(bool exiting)
{
    if (!may_write())
        return;
    engine.target->calls->prepare(engine.target); /* the host may have closed our descriptors */
    parts_poll(sys_now(), true);
    capture_last_scan(engine.capture, exiting);
    publish();
}

void engine_acquire(void)
{
    engine.lasting = true;
    get_ready();
}

bool engine_is_lasting(void)
{
    return engine.lasting;
}

void engine_release(void)
{
    if (engine.capture && !engine.forked)
        capture_set_lasting(engine.capture, false);
    files_release();
    engine.acquired = engine.lasting = false;
}

/* Has perf see the writable code memory as the child's own, so that it looks in the child's map for what the
 * child writes there. perf hears of a change only. Writable memory is readable anyway, so this one alters
 * nothing. */
static void announce_writable_code(void)
{
    const int all = PROT_READ | PROT_WRITE | PROT_EXEC;
    if (target_refresh_mappings(engine.target))
        return;
    for (struct mapping at = {0}; target_find_mapping(engine.target, at.range.end, all, &at);)
        if (!at.inode && capture_has_code_in(engine.capture, at.range) &&
            !sys(SYS_mprotect, at.range.start, range_size(at.range), all & ~PROT_READ))
            sys_raw(SYS_mprotect, (long)at.range.start, (long)range_size(at.range), all, 0, 0, 0);
}

void engine_forked(void)
{
    engine.forked = engine.capture ? sys_now() : 0;
    engine_release();
    has_files = false;
    if (!engine.capture)
        return;
    target_forked(engine.target);
    if (settings.output != OUTPUT_JITDUMP)
        announce_writable_code();
    files_release();
}

void engine_abandon(void)
{
    heap_abandon();
    files_abandon();
    safe_read_abandon();
    memset(&engine, 0, sizeof engine);
    has_files = false;
}
