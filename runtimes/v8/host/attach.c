/* Finds V8 and sets its handler of JIT code events. The first executable mapping of an isolate is our cue to
 * ask it for an interrupt, in which it is at rest and takes a handler. */
#include "os/loaded.h"
#include "os/log.h"
#include "os/next.h"
#include "runtimes/host.h"
#include "runtimes/v8/host/events.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Later versions are trusted as far as their calls are there and their events check out. */
enum { FIRST_VERSION = 9, LIST_EXISTING_CODE = 1 };

enum v8_state { V8_ABSENT, V8_FOUND, V8_CHECKED, V8_REFUSED };

static struct {
    _Atomic enum v8_state state;
    void *(*current_isolate)(void);
    bool (*in_context)(void *isolate);
    void (*add_entry_callback)(void *isolate, void (*callback)(void *isolate));
    void (*remove_entry_callback)(void *isolate, void (*callback)(void *isolate));
    void (*request_interrupt)(void *isolate, void (*callback)(void *isolate, void *data), void *data);
    void (*set_handler)(void *isolate, int options, void (*handler)(struct v8_event *event));
} v8;

/* A new isolate may have the address of a dead one, but a worker's comes with a new thread. */
struct isolates {
    void *recent[4];
};

static THREAD_LOCAL struct {
    struct isolates asked, attached;
} thread;

/* Returns whether `isolate` is new to `set`. */
static bool remember(struct isolates *set, void *isolate)
{
    for (size_t i = 0; i < COUNT_OF(set->recent); i++)
        if (set->recent[i] == isolate)
            return false;
    memmove(set->recent + 1, set->recent, sizeof set->recent - sizeof *set->recent);
    set->recent[0] = isolate;
    return true;
}

/* The isolate is an event's last member, so finding it there vouches for the layout. */
static bool layout_holds(const struct v8_event *event)
{
    void *isolate = v8.state == V8_FOUND && event->type == V8_ADDED ? v8.current_isolate() : NULL;
    if (isolate) {
        v8.state = event->isolate == isolate ? V8_CHECKED : V8_REFUSED;
        if (v8.state == V8_CHECKED)
            names_set_telling(TELLING_NOW);
        else
            log_warn("v8: its code events have a layout that we do not know; the scanner names its code");
    }
    return v8.state == V8_CHECKED;
}

static void handle_event(struct v8_event *event)
{
    if (event->type <= V8_MOVED && layout_holds(event))
        v8_events_take(event);
}

static void entering(void *isolate);

static void attach(void *isolate, void *has_code)
{
    v8.remove_entry_callback(isolate, entering);
    if (!remember(&thread.attached, isolate))
        return;
    log_debug("v8: attaching to an isolate%s", has_code ? " that has code" : "");
    /* A recorder also needs the builtins, and the bytecode that came with the snapshot. */
    struct v8_listing listing;
    v8_listing_begin(&listing, isolate);
    v8.set_handler(isolate, has_code || host_is_recorded() ? LIST_EXISTING_CODE : 0, handle_event);
    v8_listing_end(&listing);
}

/* The isolate is about to run its first script. */
static void entering(void *isolate)
{
    v8.request_interrupt(isolate, attach, NULL);
}

/* An isolate that is still being built would forget an interrupt, and from V8 13 on it never maps code again.
 * Waiting for its first script also spares it the listing, for which it parses all that it has compiled anew.
 */
static void ask_isolate(void)
{
    void *isolate = v8.state == V8_FOUND || v8.state == V8_CHECKED ? v8.current_isolate() : NULL;
    if (!isolate || !remember(&thread.asked, isolate))
        return;
    if (v8.in_context(isolate))
        v8.request_interrupt(isolate, attach, isolate);
    else
        v8.add_entry_callback(isolate, entering);
}

#define GET_VERSION "_ZN2v82V810GetVersionEv"
#define ISOLATE(method) "_ZN2v87Isolate" method
#define BIND(member, name) (v8.member = (void *)loaded_lookup(object, name))

static bool bind_calls(const struct loaded *object)
{
    return BIND(current_isolate, ISOLATE("13TryGetCurrentEv")) && BIND(in_context, ISOLATE("9InContextEv")) &&
           BIND(add_entry_callback, ISOLATE("28AddBeforeCallEnteredCallbackEPFvPS0_E")) &&
           BIND(remove_entry_callback, ISOLATE("31RemoveBeforeCallEnteredCallbackEPFvPS0_E")) &&
           BIND(request_interrupt, ISOLATE("16RequestInterruptEPFvPS0_PvES2_")) &&
           BIND(set_handler,
                ISOLATE("22SetJitCodeEventHandlerENS_19JitCodeEventOptionsEPFvPKNS_12JitCodeEventEE"));
}

static void look_for_v8(void)
{
    struct loaded object;
    uint64_t get_version =
        v8.state == V8_ABSENT && names_host_has(GET_VERSION) ? loaded_find(GET_VERSION, &object) : 0;
    if (!get_version)
        return;
    const char *version = ((const char *(*)(void))get_version)();
    bool usable = strtol(version, NULL, 10) >= FIRST_VERSION && bind_calls(&object);
    if (usable)
        v8_events_prepare(&object);
    enum v8_state absent = V8_ABSENT;
    if (!atomic_compare_exchange_strong(&v8.state, &absent, usable ? V8_FOUND : V8_REFUSED))
        return;
    if (!usable) {
        log_warn("v8: version %s lacks the calls that we need; the scanner names its code", version);
        return;
    }
    names_set_telling(TELLING_SOON);
    names_heed_every_mapping();
}

/* An isolate that only interprets maps no code, yet a recorder needs its bytecode. Node.js reads these
 * variables on its main thread, before and after it has made the isolate. */
static const char *notice_variable(const char *name)
{
    if (strncmp(name, "NODE_", 5) == 0 && host_is_recorded()) {
        look_for_v8();
        ask_isolate();
    }
    return NULL;
}

RUNTIME_HOST(v8, .variable = notice_variable, .generator_seen = look_for_v8, .code_mapped = ask_isolate);
