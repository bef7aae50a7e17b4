/* While a scheduler runs C code, such as a BIF or the collector, the Erlang process's stack is not in the
 * sample. This tells the sampler where it is. The way there is learned from samples in Erlang code, in which
 * the registers give the answer. */
#include "os/machine.h"
#include "os/settings.h"
#include "runtimes/erlang/registers.h"
#include "runtimes/walk.h"

enum {
    SEARCHED_WORDS = 192,      /* of a process and of a scheduler; enough for OTP 25 and 29 */
    LARGEST_DRIFT = 1 << 20,   /* of a register from the field that it was loaded from */
    DEEPEST_C_STACK = 1 << 20, /* a scheduler has 1 MiB by default */
    /* Not every call into C stores the stack pointer, and the stack may have grown since one did. */
    GROWTH_ALLOWANCE = 8 << 10,
    COPIED_SIZE = 32 << 10,
};

/* What a thread keeps in walk.memo. */
enum {
    MEMO_CURRENT,  /* the address of its scheduler's pointer to the current process */
    MEMO_HEAP_TOP, /* the offset of that in a process. The stack pointer follows. */
    MEMO_C_STACK,  /* an address just above the scheduler's C frames */
};

/* A first test. The stack pointer is then above the heap's top, and rbx in another stack. */
static bool runs_erlang(const struct walk *walk)
{
    uint64_t sp = walk->registers[REGISTER_SP];
    return sp - walk->registers[ERLANG_HEAP_TOP] < UINT32_MAX &&
           walk->registers[ERLANG_SCHEDULER_REGISTERS] - sp >= ERLANG_SWITCH_DISTANCE &&
           walk->registers[ERLANG_PROCESS];
}

/* Heap and stack grow towards each other in one block. */
static bool holds_tops(struct walk *walk, uint64_t field)
{
    uint64_t tops[2], sp = walk->registers[REGISTER_SP];
    return walk_read(walk, field, tops, sizeof tops) && tops[0] < tops[1] &&
           walk->registers[ERLANG_HEAP_TOP] - tops[0] < LARGEST_DRIFT &&
           tops[1] - sp + LARGEST_DRIFT < (uint64_t)2 * LARGEST_DRIFT;
}

/* A process points to its scheduler, which starts with a pointer to the structure around rbx. */
static uint64_t find_current(struct walk *walk, uint64_t process)
{
    for (size_t i = 0; i < SEARCHED_WORDS; i++) {
        uint64_t scheduler = walk_word(walk, process + i * sizeof scheduler);
        if (!scheduler || scheduler % sizeof scheduler ||
            walk->registers[ERLANG_SCHEDULER_REGISTERS] - walk_word(walk, scheduler) >=
                ERLANG_SWITCH_DISTANCE)
            continue;
        for (size_t k = 0; k < SEARCHED_WORDS; k++)
            if (walk_word(walk, scheduler + k * sizeof process) == process)
                return scheduler + k * sizeof process;
    }
    return 0;
}

static void learn(struct walk *walk)
{
    uint64_t *memo = walk->memo, process = walk->registers[ERLANG_PROCESS];
    uint64_t offset = 0, end = SEARCHED_WORDS * sizeof process;
    while (offset < end && !holds_tops(walk, process + offset))
        offset += sizeof process;
    memo[MEMO_CURRENT] = offset < end ? find_current(walk, process) : 0;
    memo[MEMO_HEAP_TOP] = offset;
    memo[MEMO_C_STACK] = walk->registers[ERLANG_SCHEDULER_REGISTERS];
}

static enum walk_result find_stack(struct walk *walk)
{
    uint64_t *memo = walk->memo, tops[2];
    if (!memo[MEMO_CURRENT]) {
        if (runs_erlang(walk))
            learn(walk);
        return WALK_NONE;
    }
    /* C code runs below the scheduler's registers. */
    bool runs_c = memo[MEMO_C_STACK] - walk->registers[REGISTER_SP] < DEEPEST_C_STACK;
    uint64_t process = runs_c ? walk_word(walk, memo[MEMO_CURRENT]) : 0;
    if (process && walk_read(walk, process + memo[MEMO_HEAP_TOP], tops, sizeof tops) && tops[0] <= tops[1]) {
        uint64_t start = tops[1] - MIN(tops[1] - tops[0], GROWTH_ALLOWANCE);
        walk->other = (struct other_stack){{start, tops[1] + COPIED_SIZE}, tops[1]};
    }
    return WALK_NONE;
}

static bool attach(const struct walk_image *image, struct walk_runtime *runtime)
{
    (void)image, (void)runtime;
    return HOST_MACHINE == EM_X86_64;
}

NAMES_WORD(erlang);
RUNTIME_WALKER(erlang, .symbol = ERLANG_EXPORT, .attach = attach, .walk = find_stack);
