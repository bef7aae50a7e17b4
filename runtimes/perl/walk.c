/* Walks Perl's stacks of contexts. A sub's context has the statement that called it, so each frame takes its
 * line from the context above. */
#include "hash.h"
#include "runtimes/perl/objects.h"

#include <string.h>

enum { MOST_STACKS = WALK_MAX_DEPTH, RECENT_SUBS = 8 };

/* A sub that this walk has met. Deep stacks repeat a few. */
struct recent_sub {
    uint64_t address, id;
    uint64_t begin; /* its first statement if it is a BEGIN block, or 0 */
};

struct perl_walker {
    struct walk *walk;
    struct perl_runtime *perl;
    uint64_t statement;     /* that the next frame is at */
    bool has_passed_callee; /* a sub or an eval */
    bool is_in_begin;       /* the last frame was a BEGIN block */
    bool is_in_program;     /* the main program has started */
    bool has_left_loop;     /* the last frame was called from C */
    struct recent_sub recent[RECENT_SUBS];
};

/* Ops that may take long by themselves, by Perl's name and by the program's. */
static const char *const builtins[][2] = {
    {"match", "m//"},       {"subst", "s///"},        {"regcomp", "regcomp"}, {"trans", "tr///"},
    {"sort", "sort"},       {"split", "split"},       {"join", "join"},       {"sprintf", "sprintf"},
    {"pack", "pack"},       {"unpack", "unpack"},     {"print", "print"},     {"say", "say"},
    {"prtf", "printf"},     {"readline", "readline"}, {"read", "read"},       {"sysread", "sysread"},
    {"open", "open"},       {"close", "close"},       {"stat", "stat"},       {"syswrite", "syswrite"},
    {"require", "require"}, {"entereval", "eval"},    {"fork", "fork"},       {"index", "index"},
};

static bool push_builtin(const struct perl_walker *walker, uint64_t op)
{
    char word[PERL_WORD_SIZE], name[WALK_TEXT_SIZE];
    if (!perl_op_name(walker->perl, walker->walk, op, word))
        return true;
    for (size_t i = 0; i < COUNT_OF(builtins); i++) {
        if (strcmp(word, builtins[i][0]) != 0)
            continue;
        uint64_t id = walk_mix(SVT_CV, i);
        name[0] = '\0';
        walk_append_text(name, "CORE::");
        walk_append_text(name, builtins[i][1]);
        return (walk_knows(walker->walk, id) || walk_describe(walker->walk, id, name, NULL, 0)) &&
               walk_push(walker->walk, (struct walk_frame){.function = id, .flags = WALK_BUILTIN});
    }
    return true;
}

/* Each eval has a number in its file's name, which is left out so that all are one. */
static bool read_file(const struct perl_walker *walker, uint64_t statement, char *file)
{
    static const char eval[] = "(eval ";
    uint64_t path = perl_file_at(walker->perl, walker->walk, statement + walker->perl->layout.file);
    file[0] = '\0';
    if (!path || !walk_append(walker->walk, file, path, WALK_TEXT_SIZE))
        return false;
    if (!strncmp(file, eval, sizeof eval - 1))
        memcpy(file + sizeof eval - 2, ")", 2);
    return true;
}

static bool describe_sub(struct walk *walk, uint64_t id, const struct perl_sub *sub, const char *file,
                         uint32_t first_line)
{
    char name[WALK_TEXT_SIZE] = "";
    if (sub->package && walk_append(walk, name, sub->package, WALK_TEXT_SIZE))
        walk_append_text(name, "::");
    if (!sub->name || !walk_append(walk, name, sub->name, WALK_TEXT_SIZE))
        walk_append_text(name, "__ANON__");
    return walk_describe(walk, id, name, file, first_line);
}

static bool is_begin_block(struct walk *walk, const struct perl_sub *sub)
{
    char name[sizeof "BEGIN"];
    return walk_read(walk, sub->name, name, sizeof name) && !memcmp(name, "BEGIN", sizeof name);
}

static enum walk_result meet_sub(const struct perl_walker *walker, uint64_t address, struct recent_sub *met)
{
    struct walk *walk = walker->walk;
    struct perl_sub sub;
    char file[WALK_TEXT_SIZE];
    if (!perl_read_sub(walk, address, &sub))
        return WALK_NONE;
    bool has_start = perl_is_statement(walker->perl, walk, sub.start);
    if (!read_file(walker, has_start ? sub.start : walker->statement, file))
        return WALK_NONE;
    uint32_t first_line = has_start ? perl_line(walk, sub.start) : 0;
    *met =
        (struct recent_sub){address, walk_mix(walk_mix(sub.hash, first_line), hash_bytes(file, strlen(file))),
                            has_start && is_begin_block(walk, &sub) ? sub.start : 0};
    return walk_knows(walk, met->id) || describe_sub(walk, met->id, &sub, file, first_line) ? WALK_WHOLE
                                                                                            : WALK_CUT;
}

static enum walk_result push_frame(struct perl_walker *walker, uint64_t id)
{
    if (walker->has_left_loop)
        walk_mark_entry(walker->walk, 0);
    walker->has_left_loop = false;
    struct walk_frame frame = {.function = id, .line = perl_line(walker->walk, walker->statement)};
    return walk_push(walker->walk, frame) ? WALK_WHOLE : WALK_CUT;
}

static enum walk_result push_top_level(struct perl_walker *walker, const char *file)
{
    struct walk *walk = walker->walk;
    uint64_t id = walk_mix(0, hash_bytes(file, strlen(file)));
    const char *name = strcmp(file, "(eval)") ? "(top level)" : file;
    return walk_knows(walk, id) || walk_describe(walk, id, name, file, 0) ? push_frame(walker, id) : WALK_CUT;
}

static enum walk_result leave_sub(struct perl_walker *walker, uint64_t context, uint64_t caller)
{
    struct perl_runtime *perl = walker->perl;
    struct walk *walk = walker->walk;
    /* Before its first statement and after its last, the context may be stale. */
    if (!walker->has_passed_callee && caller == walker->statement)
        return WALK_WHOLE;
    if (!perl_learn_sub(perl, walk, context))
        return WALK_LEARNING;
    uint64_t address = walk_word(walk, context + perl->layout.sub);
    /* A sub that returns is taken out of its context first. */
    if (!address && !walker->has_passed_callee) {
        walker->statement = caller;
        return WALK_WHOLE;
    }
    struct recent_sub *sub = &walker->recent[walk_mix(0, address) % RECENT_SUBS];
    enum walk_result result =
        sub->id && sub->address == address ? WALK_WHOLE : meet_sub(walker, address, sub);
    if (result != WALK_WHOLE)
        return result;
    result = push_frame(walker, sub->id);
    walker->has_left_loop =
        perl_learn_return_op(perl, walk, context) && !walk_word(walk, context + perl->layout.return_op);
    /* The caller of BEGIN is the compiler, whose place has since moved on to the files that it loads. */
    walker->is_in_begin = sub->begin;
    walker->statement = sub->begin ?: caller;
    return result;
}

/* `require` and the eval of a string have a frame. They differ from a block in having a file of their own. */
static enum walk_result leave_eval(struct perl_walker *walker, uint64_t caller)
{
    char inner[WALK_TEXT_SIZE], outer[WALK_TEXT_SIZE];
    if (caller == walker->statement || !perl_is_statement(walker->perl, walker->walk, caller) ||
        !read_file(walker, walker->statement, inner) || !read_file(walker, caller, outer) ||
        !strcmp(inner, outer))
        return WALK_WHOLE;
    enum walk_result result = push_top_level(walker, inner);
    walker->statement = caller;
    walker->is_in_begin = false;
    return result;
}

static enum walk_result walk_contexts(struct perl_walker *walker, const struct perl_stack *stack)
{
    const struct perl_layout *layout = &walker->perl->layout;
    enum walk_result result = WALK_WHOLE;
    for (int64_t i = stack->top; i >= 0 && result == WALK_WHOLE; i--) {
        uint64_t context = stack->contexts + i * layout->context_size;
        enum perl_context type = perl_context_type(walker->perl, walker->walk, context);
        /* The main program starts with a block; a thread, an END block or a call from C does not. */
        if (!i && !stack->previous && type == CONTEXT_BLOCK)
            walker->is_in_program = true;
        if (walker->walk->reads_left < 0)
            return WALK_CUT;
        if (type != CONTEXT_SUB && type != CONTEXT_EVAL)
            continue;
        if (!layout->context_size)
            return WALK_LEARNING;
        uint64_t caller = walk_word(walker->walk, context + layout->caller);
        result = type == CONTEXT_SUB ? leave_sub(walker, context, caller) : leave_eval(walker, caller);
        walker->has_passed_callee = true;
    }
    return result == WALK_NONE && walker->walk->reads_left < 0 ? WALK_CUT : result;
}

static enum walk_result walk_stacks(struct perl_walker *walker, uint64_t innermost)
{
    struct perl_stack stack = {.previous = innermost};
    /* One of the stacks must have two contexts, to show their size. */
    for (int i = 0; !walker->perl->layout.context_size && i < MOST_STACKS &&
                    perl_read_stack(walker->walk, stack.previous, &stack);
         i++)
        perl_learn_contexts(walker->perl, walker->walk, &stack);

    stack.previous = innermost;
    for (int i = 0; stack.previous; i++) {
        if (i == MOST_STACKS || !perl_read_stack(walker->walk, stack.previous, &stack))
            return WALK_NONE;
        if (stack.top > 0 && !walker->perl->layout.context_size)
            return WALK_LEARNING;
        enum walk_result result = walk_contexts(walker, &stack);
        if (result != WALK_WHOLE)
            return result;
        /* A sort block or the like has a stack, and a loop, of its own. */
        walker->has_left_loop |= stack.previous && walker->has_passed_callee;
    }
    return WALK_WHOLE;
}

enum walk_result perl_walk(struct perl_runtime *perl, struct walk *walk)
{
    struct perl_variables variables;
    enum walk_result result = perl_find_variables(perl, walk, &variables);
    if (result != WALK_WHOLE)
        return result;
    struct perl_walker walker = {
        .walk = walk, .perl = perl, .statement = walk_word(walk, variables.statement)};
    if (!perl_learn_file(perl, walk, walker.statement))
        return perl_is_statement(perl, walk, walker.statement) ? WALK_LEARNING : WALK_NONE;
    bool is_compiling = !perl_is_statement(perl, walk, walker.statement);
    if (variables.op && !push_builtin(&walker, walk_word(walk, variables.op)))
        return WALK_CUT;
    result = walk_stacks(&walker, walk_word(walk, variables.stack));

    char file[WALK_TEXT_SIZE];
    if (result != WALK_WHOLE)
        return result;
    /* No loop runs while the main program is compiled. */
    walker.has_left_loop &= walker.is_in_program;
    if (walker.is_in_program || walker.is_in_begin || (is_compiling && !walker.has_passed_callee))
        return read_file(&walker, walker.statement, file) ? push_top_level(&walker, file) : WALK_NONE;
    return walker.has_passed_callee ? WALK_WHOLE : WALK_NONE;
}
