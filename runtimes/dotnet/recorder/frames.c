/* .NET's frames: each method by the name that the runtime gave it, the calls that were inlined into it, and
 * lines where its assembly has a portable PDB. */
#include "runtimes/frames.h"

#include "runtimes/dotnet/recorder/inlines.h"
#include "runtimes/dotnet/recorder/methods.h"
#include "runtimes/dotnet/recorder/naming.h"
#include "runtimes/dotnet/recorder/pdb.h"

/* Some methods teach nothing: those made at run time have no metadata. */
enum { LESSONS_BEFORE_WARNING = 64, LARGEST_REPLACED_FRAME = 64 << 10 };

struct named_method {
    struct dotnet_method method;
    uint32_t function; /* FUNCTION_BY_ADDRESS if it has no name */
    bool is_looked_up;
};

/* What is known of one stretch of code. */
struct dotnet_code {
    const char *tier;
    struct inline_tree tree;
    struct named_method root, *inlined; /* the latter by node */
};

struct dotnet {
    struct recorded_process *process;
    struct dotnet_methods methods;
    unsigned lessons;
    struct VEC(struct dotnet_code) codes; /* by memo, less 1 */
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
    vec_free(&fields.name);
    return code;
}

static void emit(struct machine_frame *frame, const struct named_method *named, uint32_t il_offset,
                 enum execution execution, const char *tier)
{
    const struct dotnet_assembly *assembly = named->method.assembly;
    uint32_t line =
        assembly ? pdb_line(&assembly->pdb, named->method.row, il_offset > LAST_IL_OFFSET ? 0 : il_offset)
                 : 0;
    frame_emit(frame, (struct source_frame){
                          .function = named->function, .line = line, .tier = tier, .execution = execution});
}

static void emit_frames(struct dotnet *dotnet, struct dotnet_code *code, struct machine_frame *frame)
{
    struct inline_stretch at = inline_tree_at(&code->tree, frame->address - frame->code->range.start);
    while (at.node) {
        const struct inline_node *node = &code->tree.nodes.items[at.node];
        struct named_method *named = &code->inlined[at.node];
        if (!named->is_looked_up)
            *named = look_up(dotnet, node->method, NULL);
        if (named->function != FUNCTION_BY_ADDRESS)
            emit(frame, named, at.il_offset, EXECUTION_INLINED, code->tier);
        at = (struct inline_stretch){.node = node->parent, .il_offset = node->il_offset};
    }
    emit(frame, &code->root, at.il_offset, EXECUTION_COMPILED, code->tier);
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

static enum frame_step decode(void *state, struct machine_frame *frame)
{
    struct dotnet *dotnet = state;
    if (!frame->code || !strstr(frame->code->name, "::"))
        return STEP_PASS;
    if (!frame->code->memo && !vec_reserve(&dotnet->codes, 1)) {
        dotnet->codes.items[dotnet->codes.count++] = describe(dotnet, frame->code);
        frame->code->memo = dotnet->codes.count;
    }
    struct dotnet_code *code = frame->code->memo ? &dotnet->codes.items[frame->code->memo - 1] : NULL;
    if (!code || code->root.function == FUNCTION_BY_ADDRESS)
        return STEP_PASS;
    emit_frames(dotnet, code, frame);
    return code->tier && !strcmp(code->tier, TIER_REPLACED_ON_STACK) ? step_over_replaced(frame)
                                                                     : STEP_DEFAULT;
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
    }
    vec_free(&dotnet->codes);
    dotnet_methods_free(&dotnet->methods);
    mem_free(dotnet);
}

RUNTIME_FRAMES(dotnet, .name = "dotnet", .attach = attach, .detach = detach, .frame = decode);
