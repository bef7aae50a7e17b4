/* The JIT marks where statements start, but an inlined call is no statement, and its place in its caller is
 * not kept. So the IL decides which method makes a call, and on which line. */
#include "runtimes/dotnet/recorder/code.h"

#include "runtimes/dotnet/recorder/calls.h"
#include "runtimes/dotnet/recorder/naming.h"
#include "runtimes/dotnet/recorder/pdb.h"

/* Some methods teach nothing: those made at run time have no metadata. */
enum { LESSONS_BEFORE_WARNING = 64 };

static const char *name_of(const struct named_method *named)
{
    return (const char *)named->name.items;
}

static void number_function(struct dotnet_process *dotnet, struct named_method *named)
{
    struct dotnet_method method = named->method;
    struct source_function function = {.name = name_of(named), .language = DOTNET_LANGUAGE};
    struct bytes file = {0};
    if (method.assembly && pdb_file(&method.assembly->pdb, method.row, &file)) {
        function.file = (const char *)file.items;
        function.first_line = pdb_line(&method.assembly->pdb, method.row, 0);
    }
    named->function = process_function(dotnet->process, &function);
    vec_free(&file);
}

static struct named_method *method_of(struct dotnet_process *dotnet, struct dotnet_code *code, uint32_t node)
{
    struct named_method *named = node ? &code->inlined[node] : &code->root;
    if (named->is_looked_up)
        return named;
    named->is_looked_up = true;
    named->method = dotnet_methods_find(&dotnet->methods, code->tree.nodes.items[node].method);
    if (named->method.assembly &&
        metadata_method_name(&named->method.assembly->metadata, named->method.row, &named->name))
        number_function(dotnet, named);
    return named;
}

static uint32_t parent_of(const struct dotnet_code *code, uint32_t node)
{
    return code->tree.nodes.items[node].parent;
}

static struct call_sites calls_in(struct dotnet_process *dotnet, struct dotnet_code *code, uint32_t node,
                                  const char *callee)
{
    return dotnet_find_calls(dotnet->methods.target, method_of(dotnet, code, node)->method, callee);
}

/* Calls are inlined depth first, so a node's parent is the node before it, or one of that one's callers. */
static void find_lost_parents(struct dotnet_process *dotnet, struct dotnet_code *code)
{
    for (uint32_t node = 1; node < code->tree.nodes.count; node++) {
        if (parent_of(code, node) != NO_PARENT)
            continue;
        const char *name = name_of(method_of(dotnet, code, node));
        uint32_t parent = name ? node - 1 : 0;
        while (parent && !calls_in(dotnet, code, parent, name).count)
            parent = parent_of(code, parent);
        code->tree.nodes.items[node].parent = parent;
    }
}

static void read_tree(struct dotnet_process *dotnet, struct dotnet_code *code, struct range range,
                      struct text assembly)
{
    if (!inline_tree_read(&code->tree, dotnet->methods.target, range))
        return;
    uint64_t root = code->tree.nodes.items[0].method;
    if (!dotnet->methods.is_learned &&
        !dotnet_methods_learn(&dotnet->methods, root, assembly, name_of(&code->root)) &&
        ++dotnet->lessons == LESSONS_BEFORE_WARNING)
        process_warn(
            dotnet->process,
            "cannot verify how this .NET lays out its methods, so inlined methods and lines are not shown");
    /* The runtime may have freed the code since the sample, and put another method there. */
    if (dotnet_methods_is_named(&dotnet->methods, root, name_of(&code->root)))
        code->inlined = mem_zalloc(code->tree.nodes.count * sizeof *code->inlined);
    if (!code->inlined) {
        inline_tree_free(&code->tree);
        return;
    }
    code->root.method = dotnet_methods_find(&dotnet->methods, root);
    find_lost_parents(dotnet, code);
}

struct dotnet_code dotnet_code_read(struct dotnet_process *dotnet, const struct generated_function *function)
{
    struct name_fields fields = {0};
    struct text assembly;
    bool is_method = dotnet_split_name(function->name, &fields, &assembly);
    struct dotnet_code code = {.tier = fields.tier, .root = {.name = fields.name, .is_looked_up = true}};
    if (is_method && (!code.tier || strcmp(code.tier, TIER_PRECOMPILED) != 0))
        read_tree(dotnet, &code, function->range, assembly);
    if (is_method)
        number_function(dotnet, &code.root);
    return code;
}

/* The one method that is inlined into `outer`, however deep, and calls `callee`; or 0. */
static uint32_t find_inlined_caller(struct dotnet_process *dotnet, struct dotnet_code *code, uint32_t outer,
                                    const char *callee)
{
    uint32_t found = 0;
    for (uint32_t node = outer + 1; node < code->tree.nodes.count; node++) {
        uint32_t above = node;
        while (above > outer)
            above = parent_of(code, above);
        if (above != outer || !calls_in(dotnet, code, node, callee).count)
            continue;
        if (found && code->inlined[found].function != code->inlined[node].function)
            return 0;
        found = found ? found : node;
    }
    return found;
}

/* In f(g()), the call of f is marked as being in g, and what g returns as being computed by its caller. */
static uint32_t find_caller(struct dotnet_process *dotnet, struct dotnet_code *code, uint32_t marked,
                            const char *callee)
{
    for (uint32_t node = marked;; node = parent_of(code, node)) {
        struct call_sites sites = calls_in(dotnet, code, node, callee);
        if (sites.count || !sites.is_known)
            return node;
        uint32_t inlined = find_inlined_caller(dotnet, code, node, callee);
        if (inlined || !node)
            return inlined ? inlined : marked;
    }
}

static uint32_t line_at(struct dotnet_method method, uint32_t il_offset)
{
    return pdb_line(&method.assembly->pdb, method.row, il_offset > LAST_IL_OFFSET ? 0 : il_offset);
}

/* Of several lines with such a call, only one at which a statement was last marked counts. */
static uint32_t line_of_call(struct dotnet_process *dotnet, struct dotnet_code *code, uint32_t node,
                             const char *callee, uint32_t offset)
{
    struct dotnet_method method = method_of(dotnet, code, node)->method;
    struct call_sites sites = callee ? calls_in(dotnet, code, node, callee) : (struct call_sites){0};
    uint32_t marked = 0, common = sites.count && sites.is_known ? line_at(method, sites.il_offsets[0]) : 0;
    vec_each (stretch, &code->tree.stretches)
        if (stretch->offset <= offset && stretch->node == node)
            marked = line_at(method, stretch->il_offset);
    for (size_t i = 0; i < sites.count; i++) {
        uint32_t line = line_at(method, sites.il_offsets[i]);
        if (line == marked)
            return line;
        common = line == common ? line : 0;
    }
    return common;
}

static void cache_frames(struct dotnet_process *dotnet, struct dotnet_code *code,
                         const struct machine_frame *frame, const char *callee)
{
    uint32_t offset = frame->address - frame->code->range.start;
    struct inline_stretch marked = inline_tree_at(&code->tree, offset);
    uint32_t first =
        code->tree.nodes.count > 1 && callee ? find_caller(dotnet, code, marked.node, callee) : marked.node;
    for (uint32_t node = first;; node = parent_of(code, node)) {
        const struct named_method *named = method_of(dotnet, code, node);
        struct source_frame source = {.function = named->function,
                                      .tier = code->tier,
                                      .execution = node ? EXECUTION_INLINED : EXECUTION_COMPILED};
        if (named->method.assembly && named->method.assembly->pdb_bytes.count)
            source.line = node == first && node == marked.node
                              ? line_at(named->method, marked.il_offset)
                              : line_of_call(dotnet, code, node, callee, offset);
        if (source.function != FUNCTION_BY_ADDRESS)
            frame_cache_push(&code->cache, source);
        callee = name_of(named);
        if (!node)
            break;
    }
    frame_cache_settle(&code->cache, frame->address);
}

void dotnet_code_emit(struct dotnet_process *dotnet, struct dotnet_code *code, struct machine_frame *frame,
                      const char *callee)
{
    bool is_unchecked = callee && !hashmap_find(&code->checked_calls, frame->address);
    if (is_unchecked || !frame_cache_has(&code->cache, frame->address))
        cache_frames(dotnet, code, frame, callee);
    if (is_unchecked)
        hashmap_add(&code->checked_calls, frame->address);
    frame_cache_emit(&code->cache, frame);
}

void dotnet_code_free(struct dotnet_code *code)
{
    for (size_t node = 0; code->inlined && node < code->tree.nodes.count; node++)
        vec_free(&code->inlined[node].name);
    mem_free(code->inlined);
    inline_tree_free(&code->tree);
    vec_free(&code->root.name);
    frame_cache_free(&code->cache);
    hashmap_free(&code->checked_calls);
}
