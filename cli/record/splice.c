/* A run is the frames of one entry into the interpreter. Each run gets a host, the native frame that runs it,
 * and goes in as that frame's callee. */
#include "cli/record/splice.h"

struct splicing {
    const struct walked_stack *walked;
    struct unwound_stack *stack;
    /* For each source frame, the index of its host; the count of native frames if that was not unwound. */
    uint16_t hosts[WALK_MAX_DEPTH + 1];
    uint16_t sites[DEEPEST_STACK]; /* the native frames that look like hosts, innermost first */
    size_t site_count;
};

/* A return address may lie just behind its function. */
static uint64_t code_address(const struct unwound_stack *stack, size_t index)
{
    uint64_t address = stack->frames[index].address;
    return address && index ? address - 1 : address;
}

static bool is_in(const struct splicing *splicing, struct range code, size_t index)
{
    return index < splicing->stack->count && range_holds(code, code_address(splicing->stack, index));
}

static enum native_kind kind_at(const struct splicing *splicing, size_t index)
{
    const struct walked_stack *walked = splicing->walked;
    if (splicing->stack->frames[index].function != FUNCTION_BY_ADDRESS)
        return NATIVE_NAMED;
    return walked->kind_of(walked->context, code_address(splicing->stack, index));
}

static bool is_in_runtime(const struct splicing *splicing, size_t index)
{
    return is_in(splicing, splicing->walked->runtime->image, index) ||
           (index < splicing->stack->count && *splicing->walked->runtime->tier &&
            kind_at(splicing, index) == NATIVE_GENERATED);
}

static void find_sites(struct splicing *splicing, struct range loop)
{
    /* Where the runtime is the program, its entry point is in the image, but runs no code of the user's. */
    size_t count = splicing->stack->count - (splicing->stack->is_complete && splicing->stack->count);
    for (size_t i = 0; i < count; i++)
        if (range_size(loop) ? is_in(splicing, loop, i)
                             : is_in_runtime(splicing, i) && !is_in_runtime(splicing, i + 1))
            splicing->sites[splicing->site_count++] = i;
}

static bool ends_run(const struct walked_stack *walked, size_t index)
{
    return walked->frames[index].flags & WALK_ENTRY || index + 1 == walked->depth;
}

/* While the interpreter is entered or left, the innermost run or site lacks its partner. So they are paired
 * from the outermost, if both stacks reach that far and are about as long. */
static void host_by_order(struct splicing *splicing)
{
    const struct walked_stack *walked = splicing->walked;
    long runs = 0, sites = (long)splicing->site_count;
    for (size_t i = 0; i < walked->depth; i++)
        runs += ends_run(walked, i);
    long site = splicing->stack->is_complete && !walked->is_cut && sites - runs <= 1 ? sites - runs : 0;
    for (size_t i = 0; i < walked->depth; i++) {
        splicing->hosts[i] = MAX(site, 0) < sites ? splicing->sites[MAX(site, 0)] : splicing->stack->count;
        site += ends_run(walked, i);
    }
}

/* A run with no anchor joins the next one. The last then goes to the next site. */
static void host_by_anchor(struct splicing *splicing)
{
    const struct unwound_stack *stack = splicing->stack;
    size_t done = 0, host = 0, site = 0;
    for (size_t i = 0; i < splicing->walked->depth; i++) {
        uint64_t anchor = splicing->walked->frames[i].anchor;
        if (!anchor)
            continue;
        while (host + 1 < stack->count && stack->stack_pointers[host + 1] <= anchor)
            host++;
        /* Where the last frame ends is not known. */
        if (host + 1 == stack->count && !stack->is_complete)
            host++;
        while (done <= i)
            splicing->hosts[done++] = host;
    }
    while (site < splicing->site_count && splicing->sites[site] <= host)
        site++;
    while (done < splicing->walked->depth)
        splicing->hosts[done++] = site < splicing->site_count ? splicing->sites[site] : host;
}

static bool has_anchor(const struct walked_stack *walked)
{
    for (size_t i = 0; i < walked->depth; i++)
        if (walked->frames[i].anchor)
            return true;
    return false;
}

/* The callers of the outermost run are start-up, unless a program that embeds the runtime is among them. */
static void mark_start_up(struct splicing *splicing, size_t first)
{
    struct unwound_stack *stack = splicing->stack;
    bool is_embedded = false, is_program = stack->is_complete && is_in_runtime(splicing, stack->count - 1);
    for (size_t i = first; i < stack->count; i++) {
        if (is_in_runtime(splicing, i) || (is_program && kind_at(splicing, i) == NATIVE_LIBC))
            stack->frames[i].is_plumbing = true;
        else if (i + 1 < stack->count && kind_at(splicing, i) == NATIVE_NAMED)
            is_embedded = true;
    }
    for (size_t i = first; i < stack->count && !is_embedded; i++)
        stack->frames[i].is_plumbing = true;
}

static void mark_plumbing(struct splicing *splicing)
{
    const struct walk_runtime *runtime = splicing->walked->runtime;
    struct unwound_stack *stack = splicing->stack;
    size_t outermost = splicing->hosts[splicing->walked->depth - 1];
    for (size_t i = 0; i < outermost; i++)
        if (is_in(splicing, runtime->image, i) &&
            (runtime->folds_image || is_in(splicing, runtime->loop, i) ||
             kind_at(splicing, i) != NATIVE_NAMED))
            stack->frames[i].is_plumbing = true;
    for (size_t i = 0; i < splicing->walked->depth; i++)
        if (is_in(splicing, runtime->image, splicing->hosts[i]))
            stack->frames[splicing->hosts[i]].is_plumbing = true;
    mark_start_up(splicing, outermost);
}

static struct source_frame source_frame_of(const struct walked_stack *walked, size_t index)
{
    const struct walk_frame *frame = &walked->frames[index];
    bool is_compiled = frame->flags & WALK_COMPILED;
    return (struct source_frame){.function = frame->function,
                                 .line = frame->line,
                                 .tier = is_compiled ? walked->tier : NULL,
                                 .execution = frame->flags & WALK_BUILTIN ? EXECUTION_NATIVE
                                              : is_compiled               ? EXECUTION_COMPILED
                                                                          : EXECUTION_INTERPRETED};
}

/* Generated code that a run calls through nothing but the runtime is the run's own. `callees` are the native
 * frames between the run and the one before. Returns whether there was any. */
static bool fold_generated_code(struct splicing *splicing, struct range callees)
{
    bool found = false;
    for (size_t i = MIN(callees.end, splicing->stack->count);
         i-- > callees.start && is_in_runtime(splicing, i);)
        if (!is_in(splicing, splicing->walked->runtime->image, i))
            found = splicing->stack->frames[i].is_plumbing = true;
    return found;
}

static void mark_compiled(struct splicing *splicing)
{
    const struct walked_stack *walked = splicing->walked;
    for (size_t i = 0, start = 0; i < walked->depth;) {
        size_t host = splicing->hosts[i];
        bool is_compiled = fold_generated_code(splicing, (struct range){start, host + 1});
        for (; i < walked->depth && splicing->hosts[i] == host; i++)
            if (is_compiled && !(walked->frames[i].flags & WALK_BUILTIN)) {
                walked->frames[i].flags |= WALK_COMPILED;
                is_compiled = false;
            }
        start = host;
    }
}

/* Where each call of the program's takes native frames too, a deep stack has no room for both. The runtime's
 * own give way, from the outermost inwards. */
static void make_room(struct splicing *splicing)
{
    struct unwound_stack *stack = splicing->stack;
    size_t depth = splicing->walked->depth, first = stack->count;
    if (splicing->walked->is_cut)
        first = stack->count = splicing->hosts[depth - 1];
    for (size_t total = first + depth; total > DEEPEST_STACK && first > 1;)
        total -= is_in_runtime(splicing, --first);
    size_t kept = first, source = 0;
    while (source < depth && splicing->hosts[source] < first)
        source++;
    for (size_t i = first; i <= stack->count; i++) {
        while (source < depth && splicing->hosts[source] == i)
            splicing->hosts[source++] = kept;
        if (i == stack->count || is_in_runtime(splicing, i))
            continue;
        stack->frames[kept] = stack->frames[i];
        stack->stack_pointers[kept++] = stack->stack_pointers[i];
    }
    stack->count = kept;
}

/* Works in place, from the outermost frame inwards. What no longer fits is cut. */
static void merge(struct splicing *splicing)
{
    const struct walked_stack *walked = splicing->walked;
    struct unwound_stack *stack = splicing->stack;
    size_t source = walked->depth, native = stack->count;
    size_t total = native + source;
    uint64_t stack_pointer = native ? stack->stack_pointers[native - 1] : 0;
    while (source) {
        size_t place = native + source - 1;
        struct source_frame frame;
        if (native > splicing->hosts[source - 1]) {
            frame = stack->frames[--native];
            stack_pointer = stack->stack_pointers[native];
        } else {
            frame = source_frame_of(walked, --source);
        }
        if (place < DEEPEST_STACK) {
            stack->frames[place] = frame;
            stack->stack_pointers[place] = stack_pointer;
        }
    }
    stack->count = MIN(total, (size_t)DEEPEST_STACK);
    stack->is_truncated = walked->is_cut || total > DEEPEST_STACK;
    stack->is_complete &= !stack->is_truncated;
}

void splice_frames(const struct walked_stack *walked, struct unwound_stack *stack)
{
    struct splicing splicing = {.walked = walked, .stack = stack};
    find_sites(&splicing, walked->runtime->loop);
    /* A runtime may have frames while no loop runs, as when it compiles the main program. */
    if (!splicing.site_count && stack->is_complete)
        find_sites(&splicing, (struct range){0});
    if (has_anchor(walked))
        host_by_anchor(&splicing);
    else
        host_by_order(&splicing);
    mark_plumbing(&splicing);
    mark_compiled(&splicing);
    make_room(&splicing);
    merge(&splicing);
}
