/* Walks the calls of the Lua states that run on this thread. Lua has no variable that names them, but each is
 * in a register or on the C stack. */
#include "runtimes/lua/chunk.h"
#include "runtimes/lua/objects.h"
#include "runtimes/lua/pointers.h"

#include <string.h>

enum {
    MOST_NESTED_STATES = 32,
    LARGEST_STATE = 256,
    LARGEST_GLOBAL_STATE = 2048,
    MEMO_MAIN_STATE = 0,
    MEMO_NAMELESS = 1, /* and the words after it: the last C functions that had no name */
};

struct running_state {
    uint64_t address;
    uint64_t jump; /* its innermost protected call, on the C stack; UINT64_MAX if it has none */
};

/* Innermost first. */
struct running_states {
    struct running_state items[MOST_NESTED_STATES];
    size_t count;
    bool has_more;
};

struct lua_walker {
    struct walk *walk;
    struct lua_runtime *lua;
    struct lua_layout layout;
    struct lua_chunk chunk;
};

/* Where a state has its jump buffer on this thread's stack, it runs here, or waits for a coroutine that does.
 */
static uint64_t jump_of(const struct walk *walk, const struct lua_thread *thread)
{
    for (size_t i = 0; i < LUA_STATE_WORDS; i++)
        if (range_holds(walk->stack, thread->words[i]))
            return thread->words[i];
    return UINT64_MAX;
}

/* It is in one block with the global state: just before it, or else at its end. */
static bool is_main(const struct lua_walker *walker, const struct lua_thread *thread)
{
    unsigned field = walker->layout.current_call - 8;
    uint64_t global = thread->words[field / 8];
    if (global - thread->address <= LARGEST_STATE)
        return true;
    if (thread->address - global > LARGEST_GLOBAL_STATE)
        return false;
    for (uint64_t before = global - LARGEST_STATE; before < global; before += 8)
        if (walk_word(walker->walk, before + field) == global &&
            lua_type_at(walker->walk, before) == LUA_TTHREAD)
            return false;
    return true;
}

/* Returns false if it is there already, or has no room. */
static bool add_state(struct running_states *states, struct running_state state)
{
    size_t place = 0;
    for (size_t i = 0; i < states->count; i++) {
        if (states->items[i].address == state.address)
            return false;
        place += states->items[i].jump <= state.jump;
    }
    if (states->count == MOST_NESTED_STATES) {
        states->has_more = true;
        if (place == states->count)
            return false;
        states->count--;
    }
    memmove(states->items + place + 1, states->items + place, (states->count++ - place) * sizeof state);
    states->items[place] = state;
    return true;
}

/* Returns whether `address` is a main state that is protected on this thread. */
static bool consider(struct lua_walker *walker, uint64_t address, struct running_states *states,
                     struct pointer_search *search)
{
    struct lua_thread thread;
    if (!lua_read_thread(walker->walk, address, &thread))
        return false;
    uint64_t jump = jump_of(walker->walk, &thread);
    bool is_outermost = is_main(walker, &thread), is_protected = jump != UINT64_MAX;
    struct lua_call call;
    if ((!is_protected && !is_outermost) ||
        !lua_read_call(walker->walk, &walker->layout, &thread, thread.words[walker->layout.current_call / 8],
                       &call) ||
        !call.caller)
        return false;
    add_state(states, (struct running_state){address, jump});
    if (is_protected && is_outermost)
        search->end = jump;
    else if (is_protected && !search->is_bounded)
        pointer_search_extend(search, jump);
    search->is_bounded |= is_protected && is_outermost;
    return is_protected && is_outermost;
}

static void find_states(struct lua_walker *walker, struct running_states *states)
{
    struct pointer_search search = pointer_search(walker->walk);
    uint64_t *main_state = &walker->walk->memo[MEMO_MAIN_STATE];
    /* Under a deep C function, the search alone would not reach it. */
    if (*main_state && !consider(walker, *main_state, states, &search))
        states->count = 0;
    for (uint64_t address; pointer_search_next(&search, &address);)
        if (consider(walker, address, states, &search))
            *main_state = address;
}

/* The result that the walk ends with, or WALK_WHOLE if there is a layout to go on with. */
static enum walk_result find_layout(struct lua_walker *walker)
{
    struct lua_runtime *lua = walker->lua;
    if (walk_lesson_is_kept(&lua->lesson)) {
        walker->layout = lua->layout;
        return WALK_WHOLE;
    }
    struct pointer_search search = pointer_search(walker->walk);
    struct lua_thread thread;
    struct running_states tried = {0};
    size_t failures = 0, successes = 0;
    for (uint64_t address; pointer_search_next(&search, &address);) {
        if (!lua_read_thread(walker->walk, address, &thread) ||
            !add_state(&tried, (struct running_state){address, 0}))
            continue;
        struct lua_layout layout;
        enum lua_lesson lesson = lua_learn(
            walker->walk, &thread, walk_lesson_is_kept(&lua->draft_lesson) ? &lua->draft : NULL, &layout);
        failures += lesson == LUA_NOTHING_LEARNED && jump_of(walker->walk, &thread) != UINT64_MAX;
        if (lesson >= LUA_GOOD_FOR_NOW) {
            walker->layout = layout;
            walk_lesson_keep(&lua->draft_lesson, &lua->draft, &layout, sizeof layout);
            successes++;
        }
        if (lesson != LUA_VERIFIED)
            continue;
        walk_lesson_keep(&lua->lesson, &lua->layout, &layout, sizeof layout);
        return WALK_WHOLE;
    }
    return failures ? WALK_LEARNING : successes ? WALK_WHOLE : WALK_NONE;
}

/* Other C functions show in the native stack. Returns false if there is no room. */
static bool push_builtin(struct lua_walker *walker, uint64_t function)
{
    struct walk *walk = walker->walk;
    uint64_t id = walk_mix(LUA_TFUNCTION, function), *nameless = walk->memo + MEMO_NAMELESS;
    if (!walk_knows(walk, id)) {
        for (size_t i = 0; i < WALK_MEMO_WORDS - MEMO_NAMELESS; i++)
            if (nameless[i] == function)
                return true;
        char name[WALK_TEXT_SIZE];
        if (!lua_builtin_name(walk, walker->lua, function, name)) {
            if (!walk_word(walk, function))
                return true; /* the walk can read no more, so this says nothing */
            memmove(nameless + 1, nameless, (WALK_MEMO_WORDS - MEMO_NAMELESS - 1) * sizeof *nameless);
            nameless[0] = function;
            return true;
        }
        if (!walk_describe(walk, id, name, NULL, 0))
            return false;
    }
    return walk_push(walk, (struct walk_frame){.function = id, .flags = WALK_BUILTIN});
}

/* The innermost function keeps its pc in a register, and saves it only where an error could arise.
 * Returns 0 if no pc lies in `code`. */
static uint64_t pc_of(const struct lua_walker *walker, const struct lua_thread *thread,
                      const struct lua_call *call, struct range code)
{
    const struct lua_layout *layout = &walker->layout;
    bool is_innermost = call->address == thread->words[layout->current_call / 8];
    uint64_t saved = call->words[layout->saved_pc / 8];
    if (saved < code.start || saved > code.end)
        return 0;
    for (size_t i = 0; is_innermost && i < COUNT_OF(preserved_registers); i++) {
        uint64_t pc = walker->walk->registers[preserved_registers[i]];
        if (pc > code.start && pc <= code.end && pc % LUA_INSTRUCTION_SIZE == 0)
            return pc;
    }
    return saved;
}

static enum walk_result push_function(struct lua_walker *walker, const struct lua_thread *thread,
                                      const struct lua_call *call, uint64_t address)
{
    const struct lua_proto_layout *layout = &walker->layout.proto;
    struct walk *walk = walker->walk;
    union lua_proto proto;
    if (!lua_read_proto(walk, address, &proto))
        return WALK_NONE;
    uint64_t start = proto.words[layout->code / 8], size = (uint32_t)proto.ints[layout->code_size / 4];
    uint64_t pc = pc_of(walker, thread, call, (struct range){start, start + size * LUA_INSTRUCTION_SIZE});
    uint64_t source = proto.words[layout->source / 8];
    if (!pc || !lua_chunk_select(walk, &walker->chunk, source ? lua_string_text(walk, source) : 0))
        return WALK_NONE;
    /* A pc points after the instruction that runs. */
    uint32_t index = (pc - start) / LUA_INSTRUCTION_SIZE;
    struct walk_frame frame = {.line = lua_line_at(walk, layout, &proto, index ? index - 1 : 0)};
    return lua_chunk_push(walk, &walker->chunk, proto.ints[layout->first_line / 4], frame) ? WALK_WHOLE
                                                                                           : WALK_CUT;
}

static enum walk_result push_call(struct lua_walker *walker, const struct lua_thread *thread,
                                  const struct lua_call *call)
{
    uint64_t body;
    switch (lua_read_callee(walker->walk, &walker->layout, call, &body)) {
    case LUA_SCRIPT_FUNCTION:
        return push_function(walker, thread, call, body);
    case LUA_C_FUNCTION:
        if (range_holds(walker->lua->code, body))
            return push_builtin(walker, body) ? WALK_WHOLE : WALK_CUT;
        walk_mark_entry(walker->walk, 0);
        return WALK_WHOLE;
    default:
        return WALK_NONE;
    }
}

static enum walk_result walk_state(struct lua_walker *walker, uint64_t address)
{
    struct lua_thread thread;
    if (!lua_read_thread(walker->walk, address, &thread))
        return WALK_NONE;
    struct lua_call call = {.caller = thread.words[walker->layout.current_call / 8], .slot = UINT64_MAX};
    for (bool is_innermost = true;; is_innermost = false) {
        uint64_t callee = call.slot;
        if (!lua_read_call(walker->walk, &walker->layout, &thread, call.caller, &call) || call.slot >= callee)
            return WALK_NONE;
        if (!call.caller)
            return WALK_WHOLE;
        /* A call that is being set up, or whose results have replaced its function, is its caller's time. */
        enum walk_result result = push_call(walker, &thread, &call);
        if (result == WALK_CUT || (result == WALK_NONE && !is_innermost))
            return result;
    }
}

enum walk_result lua_walk(struct lua_runtime *lua, struct walk *walk)
{
    struct lua_walker walker = {.walk = walk, .lua = lua};
    struct running_states states = {0};
    enum walk_result result = find_layout(&walker);
    if (result == WALK_WHOLE)
        find_states(&walker, &states);
    for (size_t i = 0; i < states.count && result == WALK_WHOLE; i++)
        result = walk_state(&walker, states.items[i].address);
    if (result != WALK_WHOLE)
        return result;
    if (states.has_more)
        return WALK_CUT;
    walk_mark_entry(walk, 0);
    return states.count ? WALK_WHOLE : WALK_NONE;
}
