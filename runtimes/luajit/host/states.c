/* Finds each LuaJIT state that compiles, so that the engine can name its traces. No variable leads to one.
 * But the compiler runs in a protected call, whose C frame holds the state, and makes code executable from
 * there. */
#include "os/safe_read.h"
#include "os/sys.h"
#include "runtimes/host.h"
#include "runtimes/luajit/frames.h"
#include "runtimes/luajit/trace_names.h"

#include <time.h>

enum {
    MOST_STATES = 256,
    STACK_WORDS = 256, /* our hook and the compiler take about 100 */
};

static _Atomic uint64_t globals[MOST_STATES];
static _Atomic size_t used;
static _Atomic uint64_t started;

static bool is_known(uint64_t global)
{
    for (size_t i = 0; i < used; i++)
        if (globals[i] == global)
            return true;
    return false;
}

static void keep(uint64_t global)
{
    for (size_t i = 0; i < MOST_STATES; i++) {
        uint64_t none = 0;
        if (!atomic_compare_exchange_strong(&globals[i], &none, global))
            continue;
        for (size_t count = used; count <= i && !atomic_compare_exchange_weak(&used, &count, i + 1);)
            continue;
        return;
    }
}

static bool take_c_frame(uint64_t slot, uint64_t value)
{
    struct luajit_state state;
    if (value <= UINT16_MAX || value % LJ_SLOT || !safe_read_all(value, &state, sizeof state) ||
        state.type != LJ_THREAD || (state.c_frame & ~(uint64_t)C_FRAME_FLAGS) + C_FRAME_STATE != slot)
        return false;
    if (!is_known(state.global))
        keep(state.global);
    return true;
}

/* Each try is a system call. The compiler has only a few paths to us, so the places of earlier finds come
 * first. */
static void find_state(void)
{
    static atomic_bool has_held_state[STACK_WORDS];
    uint64_t words[STACK_WORDS], first = (uintptr_t)__builtin_frame_address(0);
    size_t count = safe_read(first, words, sizeof words) / sizeof *words;
    for (int is_likely = true; is_likely >= 0; is_likely--) {
        for (size_t i = 0; i < count; i++) {
            if (has_held_state[i] == is_likely && take_c_frame(first + i * sizeof *words, words[i])) {
                has_held_state[i] = true;
                return;
            }
        }
    }
}

/* Under `record`, the walker tells more. */
static void recognise(void)
{
    if (started || host_is_recorded() || !names_host_has("luaJIT_setmode"))
        return;
    started = sys_clock(CLOCK_REALTIME);
    names_heed_every_mapping();
}

static void code_mapped(void)
{
    if (started)
        find_state();
}

static void look_up(const struct code_question *question)
{
    for (size_t i = 0; i < used && question->unnamed->count; i++) {
        uint64_t global = globals[i];
        if (global && luajit_is_global_state(question->target, global))
            luajit_name_traces(question, global, started);
        else if (global)
            globals[i] = 0;
    }
}

RUNTIME_HOST(luajit, .generator_seen = recognise, .code_mapped = code_mapped, .look_up = look_up);
