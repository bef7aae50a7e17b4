/* Turns V8's code events into reported symbols, and into notes for a recorder. */
#include "runtimes/v8/host/events.h"

#include "os/log.h"
#include "os/next.h"
#include "os/sys.h"
#include "runtimes/host.h"
#include "runtimes/v8/code_name.h"
#include "runtimes/v8/host/lines.h"

/* With --perf-prof, V8 has just stamped a record of its own, which should win over ours. No other code has
 * run at the address for this long: a whole collection has passed since. */
#define LEAD (500 * MICROSECOND)

/* V8 leaves the frame out only of small leaves, and of WebAssembly, which has no script. */
enum { LARGEST_FRAMELESS = 512 };

enum { LARGEST_MADE_TABLE = 8192 }; /* for about 2,000 calls and checks */

static struct v8_layout layout;
static bool has_layout, sends_notes;

static THREAD_LOCAL struct v8_listing *current_listing;
static THREAD_LOCAL uint64_t serial;

static int find_constant(void *object, const char *name)
{
    const int *value = (const int *)loaded_lookup(object, name);
    return value ? *value : 0;
}

void v8_events_prepare(const struct loaded *object)
{
    has_layout = v8_layout_read(&layout, find_constant, (void *)object);
    sends_notes = has_layout && host_is_recorded();
    if (!has_layout && host_is_recorded())
        log_warn("v8: it does not describe a heap that we can read, so stacks lack interpreted and inlined "
                 "functions");
}

void v8_listing_begin(struct v8_listing *listing, void *isolate)
{
    static _Atomic uint64_t isolates;
    serial = ++isolates;
    listing->builtins = (struct range){0};
    v8_builtins_begin(&listing->message, (uintptr_t)isolate);
    current_listing = listing;
}

void v8_listing_end(struct v8_listing *listing)
{
    current_listing = NULL;
    if (sends_notes)
        v8_builtins_end(&listing->message);
}

static bool starts_with(struct text text, const char *prefix)
{
    return text.size >= strlen(prefix) && memcmp(text.at, prefix, strlen(prefix)) == 0;
}

/* Builtins are part of V8's own file, where perf finds their names. Functions that are builtins, or are not
 * compiled yet, are listed after them with the same addresses. */
static bool take_builtin(struct v8_listing *listing, struct text name, struct range range)
{
    struct range *all = &listing->builtins;
    if (!starts_with(name, "Builtin:") && !starts_with(name, "BytecodeHandler:"))
        return range_overlaps(range, *all);
    range_widen(all, range);
    if (sends_notes)
        v8_builtins_add(&listing->message, range, name);
    return true;
}

static void bytecode_added(const struct v8_sender *sender, uint64_t function, struct text text,
                           struct range bytes)
{
    struct v8_heap *heap = sender->heap;
    uint64_t object = v8_heap_bytecode_at(heap, bytes);
    if (!object)
        return;
    struct v8_script script;
    struct v8_name name;
    if (v8_heap_script(heap, function, &script) && !v8_layout_is_learned(&layout) &&
        v8_name_parse(text, script.name_length, &name))
        v8_heap_learn_positions(heap, object, &script, name.line);
    if (sends_notes)
        v8_send_bytecode(sender, object, bytes, text, &script);
}

static void code_added(const struct v8_sender *sender, const struct v8_event *event, uint64_t function)
{
    struct text text = {event->name.text, event->name.size};
    struct code instructions = {(uintptr_t)event->code, event->code, event->size};
    char terminated[NAME_LIMIT];
    *(char *)mempcpy(terminated, text.at, MIN(text.size, sizeof terminated - 1)) = '\0';
    struct reported_symbol symbol = {code_range(instructions), terminated, .code = instructions.bytes};
    /* We hear of a function's new code before it runs, but of WebAssembly only some time after. */
    if (!current_listing && event->code_type == V8_JIT_CODE && event->script) {
        symbol.stamp = sys_now() - LEAD;
        symbol.frame = instructions.size > LARGEST_FRAMELESS ? REPORTED_FRAME_POINTER : REPORTED_ANY_FRAME;
    }
    struct v8_name name = {0};
    v8_name_parse(text, V8_UNKNOWN_LENGTH, &name);
    bool is_needed = name.tier > V8_SPARKPLUG || (sends_notes && name.tier == V8_SPARKPLUG);
    struct v8_code code = v8_heap_code(sender->heap, instructions, is_needed ? function : 0);
    if (name.tier > V8_SPARKPLUG && !code.is_optimized)
        code.table = (struct code){0};
    uint8_t table[LARGEST_MADE_TABLE];
    if (code.points.instructions.size)
        code.table = (struct code){
            0, table, v8_deopt_points_tabulate(&code.points, layout.flag_bits, table, sizeof table)};
    /* A recorder works lines out itself, and only for code that it samples. */
    if (sends_notes) {
        v8_send_code(sender, instructions, text, &code);
        host_report(&symbol);
    } else {
        v8_report_with_lines(sender->heap, &code, name.file, symbol);
    }
}

static void moved(const struct v8_event *event, struct range range)
{
    if (sends_notes)
        v8_send_move((uintptr_t)event->code, range.start);
    if (event->code_type != V8_BYTECODE)
        host_report(
            &(struct reported_symbol){range, .stamp = sys_now(), .moved_from = (uintptr_t)event->code});
}

void v8_events_take(const struct v8_event *event)
{
    uint64_t start = (uintptr_t)(event->type == V8_MOVED ? event->moved_to : event->code);
    struct range range = {start, start + event->size};
    bool is_bytecode = event->code_type == V8_BYTECODE;
    if (is_bytecode ? !has_layout || (!sends_notes && v8_layout_is_learned(&layout))
                    : !is_function_range(range))
        return;
    if (event->type == V8_MOVED) {
        moved(event, range);
        return;
    }
    struct text name = {event->name.text, event->name.size};
    if (!is_bytecode && current_listing && take_builtin(current_listing, name, range))
        return;
    struct v8_heap heap = {.layout = &layout};
    struct v8_sender sender = {&heap, (uintptr_t)event->isolate, serial};
    uint64_t function = has_layout ? v8_heap_function(&heap, event->script) : 0;
    if (is_bytecode)
        bytecode_added(&sender, function, name, range);
    else
        code_added(&sender, event, function);
}
