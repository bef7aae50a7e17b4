/* .NET's frames: each method by the name that the runtime gave it, the calls that were inlined into it, and
 * lines where its assembly has a portable PDB. */
#include "runtimes/frames.h"

#include "runtimes/dotnet/recorder/calls.h"
#include "runtimes/dotnet/recorder/inlines.h"
#include "runtimes/dotnet/recorder/methods.h"
#include "runtimes/dotnet/recorder/naming.h"
#include "runtimes/dotnet/recorder/pdb.h"
#include "runtimes/frame_cache.h"
#include "runtimes/mark_activity.h"

/* Some methods teach nothing: those made at run time have no metadata. */
enum { LESSONS_BEFORE_WARNING = 64, LARGEST_REPLACED_FRAME = 64 << 10 };

struct named_method {
    struct dotnet_method method;
    uint32_t function; /* FUNCTION_BY_ADDRESS if it has no name */
    bool is_looked_up;
};

/* What is known of one stretch of code. */
struct dotnet_code {
    struct bytes name;
    const char *tier;
    struct inline_tree tree;
    struct named_method root, *inlined; /* the latter by node */
    struct frame_cache cache;
    struct hashmap checked_calls; /* the addresses whose callee was known when they were cached */
};

struct dotnet {
    struct recorded_process *process;
    struct dotnet_methods methods;
    unsigned lessons;
    struct VEC(struct dotnet_code) codes; /* by memo, less 1 */
    /* Of the sample at hand: */
    const char *callee;      /* the method of the last frame, or NULL */
    uint64_t compiler_frame; /* the stack pointer of the outermost frame in the JIT, or 0 */
};

static uint32_t number_function(struct dotnet *dotnet, const char *name, struct dotnet_method method)
{
    struct source_function function = {.name = name, .language = DOTNET_LANGUAGE};
    struct bytes file = {0};
    if (method.assembly && pdb_file(&method.assembly->pdb, method.row, &file)) {
        function.file = (const char *)file.items;
        function.first_line = pdb_line(&method.assembly->pdb, method.row, 0);
    }
    uint32_t number = process_function(dotnet->process, &function);
    vec_free(&file);
    return number;
}

/* With `stated`, the method must have that name. */
static struct named_method look_up(struct dotnet *dotnet, uint64_t address, const char *stated)
{
    struct named_method named = {dotnet_methods_find(&dotnet->methods, address), .is_looked_up = true};
    struct bytes name = {0};
    if (named.method.assembly &&
        metadata_method_name(&named.method.assembly->metadata, named.method.row, &name) &&
        (!stated || !strcmp(stated, (const char *)name.items)))
        named.function = number_function(dotnet, (const char *)name.items, named.method);
    vec_free(&name);
    return named;
}

static void read_tree(struct dotnet *dotnet, struct dotnet_code *code, struct range range,
                      struct text assembly, const char *name)
{
    if (!inline_tree_read(&code->tree, dotnet->methods.target, range))
        return;
    uint64_t root = code->tree.nodes.items[0].method;
    if (!dotnet->methods.is_learned && !dotnet_methods_learn(&dotnet->methods, root, assembly, name) &&
        ++dotnet->lessons == LESSONS_BEFORE_WARNING)
        process_warn(dotnet->process,
                     "this .NET keeps its methods in a way that is new to us, so inlined methods and "
                     "lines are not shown");
    code->root = look_up(dotnet, root, name);
    code->inlined = mem_zalloc(code->tree.nodes.count * sizeof *code->inlined);
    /* The runtime may have freed the code since the sample, and put another method there. */
    if (!code->inlined || code->root.function == FUNCTION_BY_ADDRESS)
        inline_tree_free(&code->tree);
}

static struct dotnet_code describe(struct dotnet *dotnet, const struct generated_function *function)
{
    struct dotnet_code code = {0};
    struct name_fields fields = {0};
    struct text assembly;
    if (dotnet_split_name(function->name, &fields, &assembly)) {
        const char *name = (const char *)fields.name.items;
        code.tier = fields.tier;
        if (!code.tier || strcmp(code.tier, TIER_PRECOMPILED) != 0)
            read_tree(dotnet, &code, function->range, assembly, name);
        if (code.root.function == FUNCTION_BY_ADDRESS)
            code.root =
                (struct named_method){.function = number_function(dotnet, name, (struct dotnet_method){0})};
    }
    code.name = fields.name;
    return code;
}

static struct named_method *method_of(struct dotnet *dotnet, struct dotnet_code *code, uint32_t node)
{
    if (node && !code->inlined[node].is_looked_up)
        code->inlined[node] = look_up(dotnet, code->tree.nodes.items[node].method, NULL);
    return node ? &code->inlined[node] : &code->root;
}

static struct inline_stretch caller_of(const struct dotnet_code *code, struct inline_stretch at)
{
    const struct inline_node *node = &code->tree.nodes.items[at.node];
    return (struct inline_stretch){.node = node->parent, .il_offset = node->il_offset};
}

/* The JIT marks where statements start, but not where one goes on after an inlined call. So in f(g()), the
 * call of f seems to be in g. It belongs to the innermost method whose IL has it. */
static struct inline_stretch place_call(struct dotnet *dotnet, struct dotnet_code *code,
                                        struct inline_stretch marked)
{
    for (struct inline_stretch at = marked;; at = caller_of(code, at)) {
        if (dotnet_method_may_call(dotnet->methods.target, method_of(dotnet, code, at.node)->method,
                                   dotnet->callee))
            return at;
        if (!at.node)
            return marked;
    }
}

static void cache_frames(struct dotnet *dotnet, struct dotnet_code *code, const struct machine_frame *frame)
{
    struct inline_stretch at = inline_tree_at(&code->tree, frame->address - frame->code->range.start);
    if (at.node && dotnet->callee)
        at = place_call(dotnet, code, at);
    for (;; at = caller_of(code, at)) {
        const struct named_method *named = method_of(dotnet, code, at.node);
        struct dotnet_method method = named->method;
        struct source_frame source = {.function = named->function,
                                      .tier = code->tier,
                                      .execution = at.node ? EXECUTION_INLINED : EXECUTION_COMPILED};
        if (method.assembly)
            source.line =
                pdb_line(&method.assembly->pdb, method.row, at.il_offset > LAST_IL_OFFSET ? 0 : at.il_offset);
        if (source.function != FUNCTION_BY_ADDRESS)
            frame_cache_push(&code->cache, source);
        if (!at.node)
            break;
    }
    frame_cache_settle(&code->cache, frame->address);
}

static void emit_frames(struct dotnet *dotnet, struct dotnet_code *code, struct machine_frame *frame)
{
    bool is_unchecked = dotnet->callee && !hashmap_find(&code->checked_calls, frame->address);
    if (is_unchecked || !frame_cache_has(&code->cache, frame->address))
        cache_frames(dotnet, code, frame);
    if (is_unchecked)
        hashmap_add(&code->checked_calls, frame->address);
    frame_cache_emit(&code->cache, frame);
}

/* An on-stack replacement keeps the frame of the code that it replaced, and its frame pointer leads to a copy
 * of that frame's link, with no return address behind it. Its returns tell how deep the old frame is. In one
 * that never returns, the link itself is the next word of that value. */
static enum frame_step step_over_replaced(struct machine_frame *frame)
{
    enum frame_step step = frame_step_by_rules(frame);
    uint64_t copy = frame->registers[REGISTER_FP], link, word;
    if (step == STEP_CALLER || !frame_read(frame, copy, &link))
        return step;
    for (uint64_t at = copy + 2 * sizeof word;
         at < MIN(link, copy + LARGEST_REPLACED_FRAME) && frame_read(frame, at, &word);
         at += 2 * sizeof word) {
        if (word != link || !frame_read(frame, at + sizeof word, &word) ||
            (!process_code_at(frame->process, word) && !process_file_at(frame->process, word)))
            continue;
        frame->caller[REGISTER_PC] = word;
        frame->caller[REGISTER_FP] = link;
        frame->caller[REGISTER_SP] = at + 2 * sizeof word;
        return STEP_CALLER;
    }
    return STEP_TRUNCATED;
}

/* NULL for code that is no method. */
static struct dotnet_code *code_of(struct dotnet *dotnet, struct generated_function *function)
{
    if (!function->memo && !vec_reserve(&dotnet->codes, 1)) {
        dotnet->codes.items[dotnet->codes.count++] = describe(dotnet, function);
        function->memo = dotnet->codes.count;
    }
    struct dotnet_code *code = function->memo ? &dotnet->codes.items[function->memo - 1] : NULL;
    return code && code->root.function != FUNCTION_BY_ADDRESS ? code : NULL;
}

static enum frame_step decode(void *state, struct machine_frame *frame)
{
    struct dotnet *dotnet = state;
    struct dotnet_code *code =
        frame->code && strstr(frame->code->name, "::") ? code_of(dotnet, frame->code) : NULL;
    if (frame->is_interrupted || !code)
        dotnet->callee = NULL;
    if (!code) {
        if (frame->is_native && strstr(frame->file->path, "/libclrjit.so"))
            dotnet->compiler_frame = frame->registers[REGISTER_SP];
        return STEP_PASS;
    }
    emit_frames(dotnet, code, frame);
    dotnet->callee = (const char *)code->name.items;
    return code->tier && !strcmp(code->tier, TIER_REPLACED_ON_STACK) ? step_over_replaced(frame)
                                                                     : STEP_DEFAULT;
}

/* Unless the JIT is running a method of the program's, as it may to initialize a class. */
static void mark_compiler(void *state, const struct thread_sample *sample, struct unwound_stack *stack)
{
    (void)sample;
    struct dotnet *dotnet = state;
    size_t count = 0;
    bool is_native = true;
    for (; count < stack->count && stack->stack_pointers[count] <= dotnet->compiler_frame; count++)
        is_native &= stack->frames[count].function == FUNCTION_BY_ADDRESS;
    dotnet->compiler_frame = 0;
    if (count && is_native)
        stack_mark_activity(stack, count,
                            number_function(dotnet, "[JIT compiler]", (struct dotnet_method){0}));
}

static void *attach(struct recorded_process *process)
{
    if (!process_export(process, "coreclr_initialize", NULL) &&
        !process_export(process, "DotNetRuntimeInfo", NULL))
        return NULL;
    struct dotnet *dotnet = mem_zalloc(sizeof *dotnet);
    if (dotnet)
        *dotnet = (struct dotnet){.process = process, .methods.target = process_target(process)};
    return dotnet;
}

static void detach(void *state)
{
    struct dotnet *dotnet = state;
    vec_each (code, &dotnet->codes) {
        inline_tree_free(&code->tree);
        mem_free(code->inlined);
        vec_free(&code->name);
        frame_cache_free(&code->cache);
        hashmap_free(&code->checked_calls);
    }
    vec_free(&dotnet->codes);
    dotnet_methods_free(&dotnet->methods);
    mem_free(dotnet);
}

RUNTIME_FRAMES(dotnet, .name = "dotnet", .attach = attach, .detach = detach, .frame = decode,
               .finish = mark_compiler);
