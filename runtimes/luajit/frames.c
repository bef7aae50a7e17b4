/* See frames.h. Each Lua frame's pc must lie in its function, which rules out a stale or torn stack. */
#include "runtimes/luajit/frames.h"

/* Slots below a frame's base. */
enum {
    LINK = 1 * LJ_SLOT,
    FUNCTION = 2 * LJ_SLOT,
    CONTINUATION_PC = 3 * LJ_SLOT,
    CONTINUATION = 4 * LJ_SLOT
};
enum { FFI_CALLBACK = 1 }; /* in place of a continuation */

struct frame_function {
    uint64_t address, proto_address;
    struct luajit_function object;
    struct luajit_proto proto; /* if it has an address */
};

static bool is_on_stack(const struct luajit_walker *walker, uint64_t base)
{
    return base % LJ_SLOT == 0 && base >= walker->state.stack + FUNCTION &&
           (base - walker->state.stack) / LJ_SLOT <= (uint32_t)walker->state.stack_size;
}

static bool is_bottom(const struct luajit_walker *walker, uint64_t base)
{
    return base == walker->state.stack + FUNCTION;
}

static bool read_function(const struct luajit_walker *walker, uint64_t base, struct frame_function *function)
{
    function->address = luajit_object(walk_word(walker->walk, base - FUNCTION), LJ_FUNCTION);
    function->proto_address = 0;
    if (!walk_read(walker->walk, function->address, &function->object, sizeof function->object) ||
        function->object.type != LJ_FUNCTION)
        return false;
    if (function->object.builtin != LJ_SCRIPT_FUNCTION)
        return true;
    function->proto_address = function->object.code - sizeof function->proto;
    return luajit_read_proto(walker->walk, function->proto_address, &function->proto);
}

bool luajit_frame_runs(const struct luajit_walker *walker, uint64_t base, uint64_t pc)
{
    struct frame_function function;
    return is_on_stack(walker, base) && read_function(walker, base, &function) && function.proto_address &&
           luajit_proto_holds(function.proto_address, &function.proto, pc);
}

bool luajit_frame_is_linked(const struct luajit_walker *walker, uint64_t base)
{
    if (!is_on_stack(walker, base))
        return false;
    uint64_t link = walk_word(walker->walk, base - LINK),
             caller = luajit_caller_base(walker->walk, base, link);
    return luajit_link_is_pc(link) ? luajit_frame_runs(walker, caller, link) : is_on_stack(walker, caller);
}

/* One that no library lists, such as an iterator, is left out. Returns false if there is no room. */
static bool push_builtin(struct luajit_walker *walker, const struct frame_function *function)
{
    struct walk *walk = walker->walk;
    uint8_t number = function->object.builtin;
    uint64_t id = walk_mix(LJ_FUNCTION, function->proto_address ?: number);
    if (!walk_knows(walk, id)) {
        char name[WALK_TEXT_SIZE];
        if (walker->luajit->is_nameless[number])
            return true;
        if (!luajit_builtin_name(walk, walker->state.globals, function->address, name)) {
            walker->luajit->is_nameless[number] = number != LJ_SCRIPT_FUNCTION && walk->reads_left > 0;
            return true;
        }
        if (!walk_describe(walk, id, name, NULL, 0))
            return false;
    }
    return walk_push(walk, (struct walk_frame){.function = id, .flags = WALK_BUILTIN});
}

/* A part of the standard library is bytecode. */
static bool is_builtin(const struct luajit_proto *proto)
{
    return proto->first_line == UINT32_MAX;
}

static enum walk_result push_proto(struct luajit_walker *walker, uint64_t address,
                                   const struct luajit_proto *proto, uint32_t flags)
{
    if (!lua_chunk_select(walker->walk, &walker->chunk, proto->chunk_name + LJ_STRING_HEADER))
        return WALK_NONE;
    struct walk_frame frame = {.line = luajit_line(walker->walk, address, proto, walker->pc), .flags = flags};
    /* Stripped functions all start at line 0, as a chunk does. */
    uint32_t first_line = proto->lines ? proto->first_line : LUA_NO_LINE;
    return lua_chunk_push(walker->walk, &walker->chunk, first_line, frame) ? WALK_WHOLE : WALK_CUT;
}

/* One that only protects C code, such as the compiler or the parser, has a negative count of results. */
uint64_t luajit_running_c_frame(struct walk *walk, uint64_t c_frame)
{
    c_frame &= ~(uint64_t)C_FRAME_FLAGS;
    while (c_frame && walk_get(walk, int32_t, c_frame + C_FRAME_RESULTS) < 0)
        c_frame = walk_word(walk, c_frame + C_FRAME_PREVIOUS) & ~(uint64_t)C_FRAME_FLAGS;
    return c_frame;
}

/* Leaves the innermost entry into the interpreter. */
static void leave_c_frame(struct luajit_walker *walker)
{
    walk_mark_entry(walker->walk, walker->c_frame);
    walker->c_frame =
        luajit_running_c_frame(walker->walk, walk_word(walker->walk, walker->c_frame + C_FRAME_PREVIOUS));
}

/* Steps to the caller of a frame that has `link`. */
static bool step(struct luajit_walker *walker, uint64_t link)
{
    uint64_t base = walker->base, kind = link & LJ_FRAME_KIND;
    if (luajit_link_is_pc(link)) {
        walker->pc = link;
    } else if (kind == LJ_FRAME_CONTINUATION) {
        walker->pc = walk_word(walker->walk, base - CONTINUATION_PC);
        if (walk_word(walker->walk, base - CONTINUATION) == FFI_CALLBACK)
            leave_c_frame(walker);
    } else if (kind == LJ_FRAME_C || kind == LJ_FRAME_PROTECTED_C) {
        leave_c_frame(walker);
        walker->pc = walker->c_frame ? walk_word(walker->walk, walker->c_frame + C_FRAME_PC) : 0;
    }
    walker->base = luajit_caller_base(walker->walk, base, link);
    return is_on_stack(walker, walker->base) &&
           (!luajit_link_is_pc(link) || luajit_frame_runs(walker, walker->base, link));
}

/* A function with variable arguments has two frames. */
static bool step_out_of_function(struct luajit_walker *walker)
{
    uint64_t link = walk_word(walker->walk, walker->base - LINK);
    if ((link & LJ_FRAME_KIND) != LJ_FRAME_VARARG)
        return step(walker, link);
    return step(walker, link) && step(walker, walk_word(walker->walk, walker->base - LINK));
}

static enum walk_result push_by_pc(struct luajit_walker *walker)
{
    struct luajit_proto proto;
    uint64_t address = luajit_find_proto(walker->walk, walker->pc, &proto);
    if (!address)
        return WALK_NONE;
    return is_builtin(&proto) ? WALK_WHOLE : push_proto(walker, address, &proto, WALK_COMPILED);
}

enum walk_result luajit_push_trace(struct luajit_walker *walker, const struct luajit_snapshot *snapshot)
{
    walker->base = snapshot->base;
    walker->pc = snapshot->pc;
    while (walker->base > snapshot->trace_base) {
        uint64_t link = luajit_snapshot_slot(walker->walk, snapshot, walker->base - LINK);
        uint64_t kind = link & LJ_FRAME_KIND, caller = luajit_caller_base(walker->walk, walker->base, link);
        if (kind != LJ_FRAME_VARARG) {
            /* A frame with no pc is that of pcall. */
            enum walk_result result = walker->pc ? push_by_pc(walker) : WALK_WHOLE;
            if (result != WALK_WHOLE)
                return result;
            walker->pc = luajit_link_is_pc(link) ? link
                         : kind == LJ_FRAME_CONTINUATION
                             ? luajit_snapshot_slot(walker->walk, snapshot, walker->base - CONTINUATION_PC)
                             : 0;
        }
        if (caller < snapshot->trace_base)
            return WALK_NONE;
        walker->base = caller;
    }
    /* After a tail call, the stack still has the function that made it. */
    enum walk_result result = walker->pc ? push_by_pc(walker) : WALK_WHOLE;
    return result != WALK_WHOLE || step_out_of_function(walker) ? result : WALK_NONE;
}

static enum walk_result push_function(struct luajit_walker *walker, const struct frame_function *function,
                                      uint32_t flags)
{
    if (function->proto_address && !is_builtin(&function->proto))
        return push_proto(walker, function->proto_address, &function->proto, flags);
    /* Other C functions show in the native stack. */
    return function->object.builtin == LJ_C_FUNCTION || push_builtin(walker, function) ? WALK_WHOLE
                                                                                       : WALK_CUT;
}

enum walk_result luajit_push_frames(struct luajit_walker *walker, uint32_t innermost_flags)
{
    if (!is_on_stack(walker, walker->base))
        return WALK_NONE;
    for (bool is_innermost = true; !is_bottom(walker, walker->base); is_innermost = false) {
        struct frame_function function;
        enum walk_result result = WALK_WHOLE;
        /* The results of the innermost call may have replaced its function. An error's frame has the state.
         */
        if (read_function(walker, walker->base, &function))
            result = push_function(walker, &function, is_innermost ? innermost_flags : 0);
        else if (!is_innermost && !luajit_object(walk_word(walker->walk, walker->base - FUNCTION), LJ_THREAD))
            return WALK_NONE;
        if (result != WALK_WHOLE)
            return result;
        if (!step_out_of_function(walker))
            return WALK_NONE;
    }
    return WALK_WHOLE;
}
