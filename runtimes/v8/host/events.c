/* V8's JIT code events. The first executable mapping of an isolate is our cue to ask it for an interrupt, in
 * which it is at rest and takes a handler. */
#include "runtimes/v8/host/events.h"

#include "name.h"
#include "os/loaded.h"
#include "os/log.h"
#include "os/next.h"
#include "os/sys.h"
#include "runtimes/host.h"

#include <stdatomic.h>
#include <stdlib.h>

/* Later versions are trusted as far as their calls are there and their events check out. */
enum { FIRST_VERSION = 9, LIST_EXISTING_CODE = 1 };

/* With --perf-prof, V8 has just stamped a record of its own, which should win over ours. No other code has
 * run at the address for this long: a whole collection has passed since. */
#define LEAD (500 * MICROSECOND)

enum state { V8_ABSENT, V8_FOUND, V8_CHECKED, V8_REFUSED };

static struct {
    _Atomic enum state state;
    void *(*current_isolate)(void);
    bool (*in_context)(void *isolate);
    void (*add_entry_callback)(void *isolate, void (*callback)(void *isolate));
    void (*remove_entry_callback)(void *isolate, void (*callback)(void *isolate));
    void (*request_interrupt)(void *isolate, void (*callback)(void *isolate, void *data), void *data);
    void (*set_handler)(void *isolate, int options, void (*handler)(struct v8_event *event));
    v8_line_of *line_of;
} v8;

/* A new isolate may have the address of a dead one, but a worker's comes with a new thread. */
struct isolates {
    void *recent[4];
};

static THREAD_LOCAL struct {
    struct isolates asked, attached;
    bool listing;          /* its isolate lists the existing code */
    struct range builtins; /* as far as it has listed them */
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

/* Builtins are part of V8's own file, where perf finds their names. Functions that are builtins, or are not
 * compiled yet, are listed after them with the same addresses. */
static bool is_builtin(const char *name, struct range range)
{
    if (strncmp(name, "Builtin:", 8) != 0 && strncmp(name, "BytecodeHandler:", 16) != 0)
        return range_overlaps(range, thread.builtins);
    thread.builtins.start = thread.builtins.end ? MIN(thread.builtins.start, range.start) : range.start;
    thread.builtins.end = MAX(thread.builtins.end, range.end);
    return true;
}

static void code_added(const struct v8_event *event, struct range range)
{
    char name[NAME_LIMIT];
    *(char *)mempcpy(name, event->name.text, MIN(event->name.size, sizeof name - 1)) = '\0';
    if (thread.listing && is_builtin(name, range))
        return;
    /* We hear of new code before it runs, but of WebAssembly only some time after. */
    bool is_new = !thread.listing && event->code_type == V8_JIT_CODE && event->script;
    struct reported_symbol claim = {
        .range = range, .name = name, .stamp = is_new ? sys_now() - LEAD : 0, .code = event->code};
    /* V8 leaves the frame out only of small leaves, and of WebAssembly, which has no script. */
    enum { LARGEST_FRAMELESS = 512 };
    if (is_new && range_size(range) > LARGEST_FRAMELESS)
        claim.frame = REPORTED_FRAME_POINTER;
    v8_lines_post(event, v8.line_of, claim);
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
    if (!layout_holds(event))
        return;
    if (event->type >= V8_POSITION && event->type <= V8_POSITIONS_END) {
        v8_lines_note(event);
        return;
    }
    uint64_t start = (uintptr_t)(event->type == V8_MOVED ? event->moved_to : event->code);
    struct range range = {start, start + event->size};
    if (event->code_type == V8_BYTECODE || !is_function_range(range))
        return;
    if (event->type == V8_ADDED)
        code_added(event, range);
    else if (event->type == V8_MOVED)
        host_report(&(struct reported_symbol){
            .range = range, .stamp = sys_now(), .moved_from = (uintptr_t)event->code});
}

static void entering(void *isolate);

static void attach(void *isolate, void *has_code)
{
    v8.remove_entry_callback(isolate, entering);
    if (!remember(&thread.attached, isolate))
        return;
    log_debug("v8: attaching to an isolate%s", has_code ? " that has code" : "");
    thread.listing = has_code != NULL;
    thread.builtins = (struct range){0};
    v8.set_handler(isolate, has_code ? LIST_EXISTING_CODE : 0, handle_event);
    thread.listing = false;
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
    BIND(line_of, "_ZN2v813UnboundScript13GetLineNumberEi");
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
    enum state absent = V8_ABSENT;
    if (!atomic_compare_exchange_strong(&v8.state, &absent, usable ? V8_FOUND : V8_REFUSED))
        return;
    if (!usable) {
        log_warn("v8: version %s lacks the calls that we need; the scanner names its code", version);
        return;
    }
    names_set_telling(TELLING_SOON);
    names_heed_every_mapping();
}

RUNTIME_HOST(v8, .maker_seen = look_for_v8, .code_mapped = ask_isolate);
