/* Owns one of each stage, and passes results from one to the next. */
#include "capture/native/symbols.h"
#include "os/file.h"
#include "os/log.h"
#include "os/machine.h"
#include "os/safe_read.h"
#include "os/sys.h"
#include "preload/engine/part.h"
#include "preload/engine/state.h"
#include "preload/heap.h"

#include <stdatomic.h>

struct engine engine;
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

struct output_state *engine_output(void)
{
    return engine.output;
}

bool engine_host_has_dump(void)
{
    return engine.host_has_dump;
}

void engine_start_files(void)
{
    if (has_files || off)
        return;
    off = !output_start(engine.output, engine.forked ?: sys_now());
    has_files = true;
}

static void take_function(void *unused, const struct found *found)
{
    (void)unused;
    engine_start_files();
    engine.count.functions++;
    struct range range = code_range(found->body.parts[0]);
    engine.found =
        (struct range){MIN(range.start, engine.found.start ?: range.start), MAX(range.end, engine.found.end)};
    uint64_t generator = watcher_generator(engine.watcher, range.start);
    output_found(engine.output, found, makers_origin(&engine.generators, generator));
}

static void take_marker(const char *path)
{
    engine.host_has_dump |= !output_owns_dump(engine.output, path);
}

static void take_hidden(struct range range, uint64_t stamp, uint64_t cpu)
{
    output_hidden(engine.output, range, stamp, cpu);
}

void engine_settle(uint64_t now, bool final)
{
    engine.settled = MAX(engine.settled, now);
    engine.settle_due = tracker_settle(engine.tracker, engine.settled, final);
    engine.unsettled = false;
}

static void take_gone(struct range range)
{
    if (tracker_has_code(engine.tracker, range)) {
        engine_settle(engine.settled, true);
        output_forget(engine.output, range);
    }
    tracker_forget(engine.tracker, range);
}

static bool open_stages(void)
{
    engine.opened = sys_now();
    engine.decoder = decoder_open(HOST_MACHINE);
    engine.tracker = tracker_open(engine.decoder, (struct tracker_sink){.found = take_function});
    struct surroundings around = symbols_surroundings(engine.tracker);
    if (engine.tracker)
        engine.output = output_open(engine.decoder, engine.tracker, &around);
    if (engine.output)
        engine.watcher = watcher_open(
            engine.tracker, (struct watcher_sink){engine_start_files, take_marker, take_hidden, take_gone});
    return engine.watcher != NULL;
}

bool engine_get_ready(void)
{
    if (off || engine.acquired)
        return !off;
    engine.acquired = true;
    files_acquire();
    int error = engine.watcher || open_stages() ? safe_read_prepare() : -ENOMEM;
    if (error) {
        log_warn("standing down: cannot %s: %E", engine.watcher ? "read the host's memory" : "start", error);
        off = true;
        return false;
    }
    watcher_acquire(engine.watcher, engine.lasting);
    return true;
}

void engine_acquire(void)
{
    engine.lasting = true;
    engine.own_cpu = 0; /* the thread's clock is new */
    engine_get_ready();
}

bool engine_is_lasting(void)
{
    return engine.lasting;
}

void engine_release(void)
{
    if (engine.watcher)
        watcher_release(engine.watcher);
    files_release();
    engine.acquired = engine.lasting = false;
}

void engine_forked(void)
{
    engine_release();
    if (engine.watcher) {
        output_forked(engine.output);
        if (settings.output != OUTPUT_JITDUMP)
            watcher_announce(engine.watcher);
    }
    engine.forked = has_files || engine.forked ? sys_now() : 0;
    engine.process_cpu = engine.host_cpu = 0;
    engine.pace = (struct scan_interval){0};
    engine.plan = (struct plan){0};
    memset(&engine.count, 0, sizeof engine.count);
    has_files = false;
}

void engine_abandon(void)
{
    heap_abandon();
    files_abandon();
    safe_read_abandon();
    engine = (struct engine){0};
    has_files = false;
}
