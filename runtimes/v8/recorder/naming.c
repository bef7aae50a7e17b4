#include "runtimes/v8/recorder/naming.h"

#include <fnmatch.h>

#define ANONYMOUS "(anonymous)"

/* The interpreter, and the ways into and between functions. Inline caches and the library's builtins stay. */
#define PLUMBING                                                                                             \
    "Builtins_*Handler Builtins_Interpreter* Builtins_Baseline* Builtins_JS*Entry* "                         \
    "Builtins_JS*ConstructStub* "                                                                            \
    "Builtins_Call* Builtins_Construct* Builtins_CEntry* Builtins_AdaptorWithBuiltinExitFrame* "             \
    "Builtins_ResumeGeneratorTrampoline Builtins_*JSToWasm* Builtins_WasmToJs* Builtins_WasmCEntry "         \
    "*js-to-wasm* *wasm-to-js* Builtins_CompileLazy* v8::internal::*::Invoke v8::internal::Execution::* "    \
    "v8::Function::Call"

static const char *const collector[] = {
    "Heap14CollectGarbage", "Scavenger",      "ConcurrentMarking", "IncrementalMarking",  "Sweeper",
    "MarkCompactCollector", "MinorMarkSweep", "PageEvacuationJob", "PointersUpdatingJob", NULL};
static const char *const jit_compiler[] = {
    "CompileOptimized",           "OptimizedCompilationJob", "OptimizingCompile",
    "MaglevConcurrentDispatcher", "BaselineBatchCompiler",   "BaselineCompiler",
    "WasmCompilationUnit",        "RegExpImpl7Compile",      NULL};
static const char *const bytecode_compiler[] = {"internal8Compiler7Compile", "GetSharedFunctionInfoForScript",
                                                "GetWrappedFunction", "GetFunctionFromEval", NULL};
static const char *const deoptimizer[] = {"internal11Deoptimizer", NULL};

const struct runtime_activity v8_activities[] = {{"[garbage collector]", collector},
                                                 {"[JIT compiler]", jit_compiler},
                                                 {"[bytecode compiler]", bytecode_compiler},
                                                 {"[deoptimizer]", deoptimizer},
                                                 {0}};

const char *v8_tier_name(enum v8_tier tier)
{
    static const char *const names[] = {
        [V8_SPARKPLUG] = "Sparkplug", [V8_MAGLEV] = "Maglev", [V8_TURBOFAN] = "TurboFan"};
    return names[tier];
}

static struct text shown_name(const struct v8_name *name)
{
    return name->function.size ? name->function : text_of(ANONYMOUS);
}

uint32_t v8_add_function(struct recorded_process *process, const struct v8_name *name, const char *class)
{
    struct bytes qualified = {0};
    bytes_printf(&qualified, "%s%s%.*s", class ?: "", class ? "." : "", (int)shown_name(name).size,
                 shown_name(name).at);
    char *function = (char *)qualified.items;
    char *file = name->file.size ? mem_copy(name->file.at, name->file.size) : NULL;
    struct source_function source = {function, file, V8_LANGUAGE, .first_line = name->line};
    uint32_t number = function ? process_function(process, &source) : FUNCTION_BY_ADDRESS;
    mem_free(function);
    mem_free(file);
    return number;
}

uint32_t v8_add_builtin(struct recorded_process *process, const char *symbol)
{
    char patterns[] = PLUMBING;
    struct source_function source = {.name = symbol};
    for (char *rest = patterns, *pattern; (pattern = strsep(&rest, " "));)
        if (fnmatch(pattern, symbol, 0) == 0)
            source.role = ROLE_PLUMBING;
    return process_function(process, &source);
}

/* WebAssembly's names end with the function's index and its compiler, as in "fib-0-liftoff". */
static const char *take_wasm_tier(struct text *name)
{
    static const char *const tiers[][2] = {{"-liftoff", "Liftoff"}, {"-turbofan", "TurboFan"}};
    for (size_t i = 0; i < COUNT_OF(tiers); i++) {
        size_t size = strlen(tiers[i][0]);
        if (name->size <= size || memcmp(name->at + name->size - size, tiers[i][0], size) != 0)
            continue;
        const char *dash = memrchr(name->at, '-', name->size - size);
        name->size = dash && dash > name->at ? (size_t)(dash - name->at) : name->size - size;
        return tiers[i][1];
    }
    return NULL;
}

bool v8_split_name(const char *text, struct name_fields *fields)
{
    struct v8_name name;
    if (!v8_name_parse(text_of(text), V8_UNKNOWN_LENGTH, &name))
        return false;
    if (name.line) {
        fields->file = name.file;
        fields->first_line = name.line;
        fields->tier = v8_tier_name(name.tier);
        fields->execution = name.tier == V8_IGNITION ? EXECUTION_INTERPRETED : EXECUTION_COMPILED;
    } else {
        name.function = text_of(strchr(text, ':') + 1);
        if (strstr(text, "js-to-wasm") || strstr(text, "wasm-to-js") ||
            !(fields->tier = take_wasm_tier(&name.function)))
            return false;
    }
    return vec_append(&fields->name, shown_name(&name).at, shown_name(&name).size) == 0;
}

RUNTIME_NAMING(v8, .language = V8_LANGUAGE, .files = "node nodejs libnode.so*", .plumbing = PLUMBING,
               .split_name = v8_split_name);
