/* Finds this thread's interpreter, its variables, and the fields of a context, in the stacks that are
 * sampled.
 */
#include "runtimes/perl/objects.h"

#include <string.h>

enum {
    /* How far each is searched, in bytes. Perl 5.44 needs about half of each. */
    INTERPRETER_REACH = 512,
    INTERPRETER_SIZE = 2048,
    OP_REACH = 32,
    STATEMENT_REACH = 32,
    THREAD_REACH = 2304, /* glibc's struct pthread, with the first keys of pthread_getspecific */
    FIRST_FILE_FIELD = 40,
    LAST_FILE_FIELD = 64,
    CALLER_REACH = 32,
    SMALLEST_CONTEXT = 64,
    LARGEST_CONTEXT = 192,
    CONTEXTS_COMPARED = 8,

    MEMO_SLOT = 0, /* where this thread keeps its interpreter */
    MEMO_MISSES = 1,
    SEARCH_INTERVAL = 16, /* in samples, for a thread that has had no interpreter for as long */
};

/* PL_curstackinfo follows PL_curstack, which is its array, and PL_curcop is the last statement before them.
 */
static uint16_t find_stack(struct walk *walk, uint64_t interpreter)
{
    uint64_t words[INTERPRETER_REACH / 8];
    struct perl_stack stack;
    if (!walk_read(walk, interpreter, words, sizeof words))
        return 0;
    /* It starts with a pointer into the values of that stack. */
    for (size_t i = 1; i < COUNT_OF(words) && walk_is_pointer(words[0]); i++)
        if (walk_is_pointer(words[i - 1]) && walk_is_pointer(words[i]) &&
            walk_word(walk, words[i]) == words[i - 1] && perl_read_stack(walk, words[i], &stack))
            return i * 8;
    return 0;
}

static bool is_interpreter(const struct perl_runtime *perl, struct walk *walk, uint64_t address)
{
    struct perl_stack stack;
    uint16_t offset = perl->layout.stack;
    if (!walk_is_pointer(address) || range_holds(walk->stack, address))
        return false;
    if (!offset)
        return find_stack(walk, address);
    return perl_read_stack(walk, walk_word(walk, address + offset), &stack) &&
           stack.values == walk_word(walk, address + offset - 8);
}

/* PL_top_env points to the stack of the thread that runs the interpreter. */
static bool runs_here(struct walk *walk, uint64_t interpreter)
{
    for (uint64_t at = interpreter; at < interpreter + INTERPRETER_SIZE; at += 8)
        if (range_holds(walk->stack, walk_word(walk, at)))
            return true;
    return false;
}

static uint64_t find_slot_in(const struct perl_runtime *perl, struct walk *walk, struct range place)
{
    for (uint64_t at = place.start; at < MIN(place.end, place.start + THREAD_REACH); at += 8) {
        uint64_t interpreter = walk_word(walk, at);
        if (is_interpreter(perl, walk, interpreter) && runs_here(walk, interpreter))
            return at;
    }
    return 0;
}

/* It is in thread-local storage since 5.36, and under a key of pthread_getspecific before. */
static uint64_t find_interpreter(const struct perl_runtime *perl, struct walk *walk)
{
    uint64_t *slot = &walk->memo[MEMO_SLOT];
    uint64_t misses = *slot ? 0 : walk->memo[MEMO_MISSES]++;
    if (!*slot && (misses < SEARCH_INTERVAL || misses % SEARCH_INTERVAL == 0))
        *slot = find_slot_in(perl, walk, walk->tls)
                    ?: find_slot_in(perl, walk, (struct range){walk->thread, walk->thread + THREAD_REACH})
                       ?: find_slot_in(perl, walk,
                                       (struct range){perl->first_interpreter, perl->first_interpreter + 8});
    uint64_t interpreter = *slot ? walk_word(walk, *slot) : 0;
    return is_interpreter(perl, walk, interpreter) ? interpreter : 0;
}

static bool learn_interpreter(struct perl_runtime *perl, struct walk *walk, uint64_t interpreter)
{
    struct perl_layout *layout = &perl->layout;
    char name[PERL_WORD_SIZE];
    if (!layout->stack)
        layout->stack = find_stack(walk, interpreter);
    /* While a file is compiled it points to PL_compiling, which is a part of the interpreter. */
    for (int at = layout->stack - 8; !layout->statement && at >= layout->stack - STATEMENT_REACH; at -= 8) {
        uint64_t statement = walk_word(walk, interpreter + at);
        if (perl_is_statement(perl, walk, statement) ||
            (statement > interpreter + layout->stack && statement < interpreter + INTERPRETER_SIZE &&
             !walk_word(walk, statement + PERL_OP_FUNCTION)))
            layout->statement = at;
    }
    /* PL_op is the one op this near the start. */
    for (int at = 8; !layout->op && at < OP_REACH; at += 8) {
        uint64_t op = walk_word(walk, interpreter + at);
        if (perl_op_name(perl, walk, op, name) &&
            range_holds(perl->code, walk_word(walk, op + PERL_OP_FUNCTION)))
            layout->op = at;
    }
    return layout->statement;
}

enum walk_result perl_find_variables(struct perl_runtime *perl, struct walk *walk,
                                     struct perl_variables *variables)
{
    if (perl->plain.stack) {
        *variables = perl->plain;
        return range_holds(walk->stack, walk_word(walk, perl->plain_jump)) ? WALK_WHOLE : WALK_NONE;
    }
    uint64_t interpreter = find_interpreter(perl, walk);
    if (!interpreter)
        return !perl->layout.stack && walk_word(walk, perl->first_interpreter) ? WALK_LEARNING : WALK_NONE;
    if (!learn_interpreter(perl, walk, interpreter))
        return WALK_LEARNING;
    *variables = (struct perl_variables){.op = perl->layout.op ? interpreter + perl->layout.op : 0,
                                         .statement = interpreter + perl->layout.statement,
                                         .stack = interpreter + perl->layout.stack};
    return WALK_WHOLE;
}

bool perl_learn_file(struct perl_runtime *perl, struct walk *walk, uint64_t statement)
{
    /* PL_compiling may have no file. */
    if (!perl->layout.file && !perl_is_statement(perl, walk, statement) && !perl_line(walk, statement))
        return false;
    for (int at = FIRST_FILE_FIELD; !perl->layout.file && at <= LAST_FILE_FIELD; at += 8)
        if (perl_file_at(perl, walk, statement + at))
            perl->layout.file = at;
    return perl->layout.file;
}

/* Code that runs while a file is compiled has PL_compiling for its caller, which is no real statement. */
static bool is_caller(const struct perl_runtime *perl, struct walk *walk, uint64_t address)
{
    return perl_is_statement(perl, walk, address) ||
           (address % 8 == 0 && !walk_word(walk, address + PERL_OP_FUNCTION) &&
            perl_file_at(perl, walk, address + perl->layout.file));
}

static bool contexts_fit(struct perl_runtime *perl, struct walk *walk, const struct perl_stack *stack,
                         unsigned size, unsigned caller)
{
    for (int i = 0; i <= MIN(stack->top, (int)CONTEXTS_COMPARED); i++) {
        uint64_t context = stack->contexts + (uint64_t)i * size,
                 statement = walk_word(walk, context + caller);
        if (perl_context_type(perl, walk, context) == CONTEXT_SUBSTITUTION ||
            !(i == stack->top ? perl_is_statement(perl, walk, statement) : is_caller(perl, walk, statement)))
            return false;
    }
    return true;
}

/* Each context starts with the statement that made it. */
bool perl_learn_contexts(struct perl_runtime *perl, struct walk *walk, const struct perl_stack *stack)
{
    unsigned fits = 0, found_size = 0, found_caller = 0;
    if (perl->layout.context_size || stack->top < 1)
        return perl->layout.context_size;
    for (unsigned caller = 8; caller < CALLER_REACH; caller += 8) {
        for (unsigned size = SMALLEST_CONTEXT; size <= LARGEST_CONTEXT; size += 8) {
            /* A larger size may fit by what earlier contexts have left behind. */
            if (contexts_fit(perl, walk, stack, size, caller)) {
                found_size = size;
                found_caller = caller;
                fits++;
                break;
            }
        }
    }
    if (fits == 1) {
        perl->layout.caller = found_caller;
        perl->layout.context_size = found_size;
    }
    return fits == 1;
}

bool perl_learn_sub(struct perl_runtime *perl, struct walk *walk, uint64_t context)
{
    for (int at = perl->layout.caller + 8; !perl->layout.sub && at < perl->layout.context_size; at += 8)
        if (perl_type_at(walk, walk_word(walk, context + at)) == SVT_CV)
            perl->layout.sub = at;
    return perl->layout.sub;
}

/* It is the last op before the sub. An earlier one is the last pattern that matched. */
bool perl_learn_return_op(struct perl_runtime *perl, struct walk *walk, uint64_t context)
{
    char name[PERL_WORD_SIZE];
    for (int at = perl->layout.sub - 8; !perl->layout.return_op && at > perl->layout.caller; at -= 8) {
        uint64_t op = walk_word(walk, context + at);
        if (!perl_op_name(perl, walk, op, name) ||
            !range_holds(perl->code, walk_word(walk, op + PERL_OP_FUNCTION)))
            continue;
        if (!strcmp(name, "match") || !strcmp(name, "subst") || !strcmp(name, "split") || !strcmp(name, "qr"))
            break;
        perl->layout.return_op = at;
    }
    return perl->layout.return_op;
}
