/* Finds the LuaJIT states that run on this thread, and the innermost frame. The state's own record of that is
 * stale while the interpreter or a trace runs. */
#include "runtimes/lua/pointers.h"
#include "runtimes/luajit/frames.h"

/* Where the interpreter keeps the base and the pc, and the base while it calls a helper. */
#ifdef __x86_64__
enum { BASE_REGISTER = 1, PC_REGISTER = 3, SAVED_BASE_REGISTER = 6 };
#elif defined(__aarch64__)
enum { BASE_REGISTER = 19, PC_REGISTER = 21, SAVED_BASE_REGISTER = BASE_REGISTER };
#else
enum { BASE_REGISTER, PC_REGISTER, SAVED_BASE_REGISTER };
#endif

/* A positive state is the number of the trace that runs. */
enum { VM_INTERPRETER = -1, VM_C_FUNCTION = -2, VM_COLLECTOR = -3, VM_TRACE_EXIT = -4, VM_ASSEMBLER = -7 };

enum {
    GLOBAL_STATE_WORDS = 64,
    HELPER_FRAME_WORDS = 16, /* searched for the registers that a helper has saved */
    MEMO_MAIN_STATE = 0,
};

static bool read_state(struct walk *walk, uint64_t address, struct luajit_state *state)
{
    return walk_get(walk, uint8_t, address + offsetof(struct luajit_state, type)) == LJ_THREAD &&
           walk_read(walk, address, state, sizeof *state) && state->base >= state->stack &&
           (state->base - state->stack) / LJ_SLOT <= (uint32_t)state->stack_size;
}

static uint64_t c_frame_of(const struct luajit_state *state)
{
    return state->c_frame & ~(uint64_t)C_FRAME_FLAGS;
}

/* The main state comes just before the global one. OpenResty's is larger. */
static bool is_main(const struct luajit_walker *walker, uint64_t state)
{
    return walker->state.global - state - sizeof walker->state < sizeof walker->state;
}

/* A state that runs has a C frame on this stack, which points back to it. The innermost comes first. */
static bool next_state(struct luajit_walker *walker, struct pointer_search *search)
{
    while (pointer_search_next(search, &walker->address))
        if (search->slot && read_state(walker->walk, walker->address, &walker->state) &&
            c_frame_of(&walker->state) + C_FRAME_STATE == search->slot) {
            walker->c_frame = luajit_running_c_frame(walker->walk, walker->state.c_frame);
            walker->base = walker->state.base;
            walker->pc = walk_word(walker->walk, walker->c_frame + C_FRAME_PC);
            pointer_search_extend(search, search->slot);
            return true;
        }
    return false;
}

/* The VM's state comes before the pointer to the main state. The trace's base comes after that to the current
 * state, which follows two equal instructions. The collector's root, further up, may point to the main state
 * too, and the VM's state is 0 until it first runs code. */
static bool learn_global_state(struct luajit_walker *walker)
{
    struct luajit_runtime *luajit = walker->luajit;
    uint64_t words[GLOBAL_STATE_WORDS];
    if (luajit->vm_state && luajit->trace_base)
        return true;
    if (!walk_read(walker->walk, walker->state.global, words, sizeof words))
        return false;
    uint16_t vm_state = 0, trace_base = 0;
    for (size_t i = 1; i + 1 < COUNT_OF(words); i++) {
        int32_t low = (int32_t)words[i - 1], high = (int32_t)(words[i - 1] >> 32);
        if (is_main(walker, words[i]) && !high && low >= VM_ASSEMBLER && low <= UINT16_MAX)
            vm_state = low ? (i - 1) * 8 : 0;
        if (words[i] == walker->address && low > 0 && low == high)
            trace_base = (i + 1) * 8;
    }
    if (!vm_state || !trace_base)
        return false;
    luajit->vm_state = vm_state;
    luajit->trace_base = trace_base;
    return true;
}

/* In a helper that the interpreter has called, its registers are as they were, or saved near its frame. */
static void find_frame_in_helper(struct luajit_walker *walker)
{
    const uint64_t *registers = walker->walk->registers;
    uint64_t words[2 + HELPER_FRAME_WORDS] = {registers[SAVED_BASE_REGISTER], registers[PC_REGISTER]};
    size_t count = 2;
    for (uint64_t at = walker->c_frame - 8; at >= walker->walk->stack.start && count < COUNT_OF(words);
         at -= 8)
        words[count++] = walk_word(walker->walk, at);
    for (size_t base = 0; base < count; base++) {
        for (size_t pc = 0; pc < count; pc++) {
            if (luajit_frame_runs(walker, words[base], words[pc])) {
                walker->base = words[base];
                walker->pc = words[pc];
                return;
            }
        }
    }
}

static void find_interpreted_frame(struct luajit_walker *walker)
{
    const uint64_t *registers = walker->walk->registers;
    uint64_t base = registers[BASE_REGISTER], pc = registers[PC_REGISTER];
    bool is_in_helper = registers[REGISTER_SP] != walker->c_frame;
    if (luajit_frame_runs(walker, base, pc) || (!is_in_helper && luajit_frame_is_linked(walker, base))) {
        walker->base = base;
        walker->pc = pc;
    } else {
        find_frame_in_helper(walker);
    }
}

static bool push_compiler(struct walk *walk)
{
    uint64_t id = walk_mix(LJ_TRACE, 0);
    return (walk_knows(walk, id) || walk_describe(walk, id, "[JIT compiler]", NULL, 0)) &&
           walk_push(walk, (struct walk_frame){.function = id, .flags = WALK_BUILTIN});
}

static enum walk_result walk_running_state(struct luajit_walker *walker)
{
    struct walk *walk = walker->walk;
    uint64_t global = walker->state.global, trace_base = walk_word(walk, global + walker->luajit->trace_base);
    int32_t vm_state = walk_get(walk, int32_t, global + walker->luajit->vm_state);
    walk->is_collecting = vm_state == VM_COLLECTOR;
    if (vm_state < VM_TRACE_EXIT && !push_compiler(walk))
        return WALK_CUT;
    if (vm_state == VM_INTERPRETER)
        find_interpreted_frame(walker);
    if (!trace_base || (vm_state <= 0 && vm_state != VM_COLLECTOR))
        return luajit_push_frames(walker, 0);

    struct luajit_snapshot snapshot;
    if (vm_state > 0 && luajit_find_snapshot(walk, walker->luajit, global, vm_state, trace_base,
                                             walker->c_frame, &snapshot)) {
        enum walk_result result = luajit_push_trace(walker, &snapshot);
        return result == WALK_WHOLE ? luajit_push_frames(walker, 0) : result;
    }
    walker->base = trace_base;
    walker->pc = 0;
    return luajit_push_frames(walker, WALK_COMPILED);
}

enum walk_result luajit_walk(struct luajit_runtime *luajit, struct walk *walk)
{
    struct luajit_walker walker = {.walk = walk, .luajit = luajit};
    struct pointer_search search = pointer_search(walk);
    uint64_t *main_state = &walk->memo[MEMO_MAIN_STATE];
    /* Under a deep C function or many coroutines, the search alone would not reach it. */
    if (*main_state && read_state(walk, *main_state, &walker.state) &&
        range_holds(walk->stack, walker.state.c_frame))
        pointer_search_extend(&search, walker.state.c_frame);
    /* A build with 32-bit references ends here for good. */
    if (!next_state(&walker, &search))
        return !luajit->vm_state && range_holds(luajit->code, walk->registers[REGISTER_PC]) &&
                       range_size(luajit->code) <= LARGEST_BARE_LUAJIT
                   ? WALK_LEARNING
                   : WALK_NONE;
    if (!learn_global_state(&walker))
        return WALK_LEARNING;

    enum walk_result result = walk_running_state(&walker);
    while (result == WALK_WHOLE && !is_main(&walker, walker.address) && next_state(&walker, &search))
        result = luajit_push_frames(&walker, 0);
    if (result == WALK_WHOLE && is_main(&walker, walker.address))
        *main_state = walker.address;
    return result;
}
