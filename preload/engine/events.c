/* Takes the events out of the ring, and hands each to the stage that it is for. */
#include "os/safe_read.h"
#include "os/sys.h"
#include "preload/engine/parts.h"
#include "preload/engine/ring.h"
#include "preload/engine/state.h"
#include "preload/hooks/rebind.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/mman.h>

static void apply_claim(const struct reported_symbol *claim, uint64_t posted)
{
    struct code code = {claim->range.start, claim->code, range_size(claim->range)};
    if (claim->range.start >= claim->range.end)
        return;
    if (claim->is_scratch) {
        watcher_ignore(engine.watcher, claim->range);
        return;
    }
    /* Code that has just been unmapped is still in the tracker's shadow. */
    if (!watcher_feed(engine.watcher, code, claim->stamp ?: posted) &&
        !tracker_has_code(engine.tracker, claim->range))
        return;
    if (claim->is_one_of_all)
        watcher_expect_claims(engine.watcher, claim->range.start);
    engine_start_files();
    engine.count.claims++;
    output_claim(engine.output, claim);
}

void claim_apply(const struct reported_symbol *claim)
{
    apply_claim(claim, 0);
}

static void yield_path(int folder, const char *path)
{
    struct bytes absolute = {0};
    int error = *path == '/'         ? bytes_printf(&absolute, "%s", path)
                : folder == AT_FDCWD ? bytes_printf(&absolute, "/proc/self/cwd/%s", path)
                                     : bytes_printf(&absolute, "/proc/self/fd/%d/%s", folder, path);
    if (!error)
        output_yield(engine.output, (char *)absolute.items);
    vec_free(&absolute);
    engine.host_has_dump |= !strcmp(strrchr(path, '.'), ".dump");
}

static void mirror(const struct mirrored_call *call)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    if (call->number == SYS_capset)
        sys(SYS_capset, &header, call->capabilities);
    else
        sys(call->number, call->args[0], call->args[1], call->args[2], call->args[3], call->args[4]);
}

/* The host may have listed code in a file since the last look, and unmapped it, as CPython does at its end.
 * If the addresses are in use again, what the file says may be about the new code, and must wait. */
static void ask_before_forgetting(struct range range)
{
    uint8_t now[256], before[sizeof now];
    if (!tracker_has_code(engine.tracker, range))
        return;
    tracker_read(engine.tracker, (struct range){range.start, range.start + sizeof before}, before);
    if (!safe_read_all(range.start, now, sizeof now) || !memcmp(now, before, sizeof now))
        parts_poll(sys_now(), false);
}

static void handle(const struct event *event)
{
    /* The copies before a flip are a look of their own: the births in them have exact edges. */
    if (engine.unsettled && event->kind != EVENT_COPY)
        engine_settle(event->stamp, false);
    if (event->prot & PROT_EXEC)
        makers_note(&engine.makers, engine.watcher, event->caller);
    switch (event->kind) {
    case EVENT_START:
        engine_start_files();
        break;
    case EVENT_CLAIM:
        apply_claim(event_payload(event), event->stamp);
        break;
    case EVENT_NOTE:
        engine_start_files();
        output_note(engine.output, event->stamp, event_payload(event), event->size);
        break;
    case EVENT_YIELD:
        yield_path(event->flags, event_payload(event));
        break;
    case EVENT_MIRROR:
        if (engine.lasting)
            mirror(event_payload(event));
        break;
    case EVENT_DEEP_BIND:
        rebind_expect(sys_now(), *(const uint64_t *)event_payload(event));
        break;
    case EVENT_LAST:
    case EVENT_EXIT:
        engine_last_look(event->kind == EVENT_EXIT);
        break;
    case EVENT_GONE:
        ask_before_forgetting(event->range);
        break;
    default:
        break;
    }
    watcher_handle(engine.watcher, event);
    engine.unsettled |= event->kind == EVENT_COPY || event->kind == EVENT_RESCUE;
    engine.plan.dozes = 0;
}

void engine_drain(void)
{
    /* Only what is there now, or a busy host would keep us from ever writing. */
    uint64_t end = ring_ticket();
    for (const struct event *event; !ring_wait(end, 0) && (event = ring_first()); ring_pop())
        if (engine_get_ready())
            handle(event);
}
