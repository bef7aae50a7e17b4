/* It makes the messages that the host would have sent. */
#include "runtimes/v8/recorder/outside.h"

#include "hash.h"
#include "os/sys.h"
#include "runtimes/v8/machine.h"
#include "runtimes/v8/recorder/draft.h"
#include "runtimes/v8/recorder/sources.h"

#define WORD sizeof(uint64_t)
/* Memory that holds no code of the heap's, such as WebAssembly's, is searched again after this long. */
#define FOREIGN_CODE_PAUSE (5 * SECOND)

enum {
    CODE_ALIGNMENT = 32,
    CHUNK_SIZE = 256 << 10, /* only a large object reaches beyond one */
    PAGE = 4096,
    LARGEST_CODE = 16 << 20,
    LARGEST_MADE_TABLE = 8192,
    /* Below a frame's pointer lie its closure and its feedback, which both lead to its function. */
    FIRST_FRAME_SLOT = 2,
    BYTECODE_FRAME_SLOT = 4,
    LAST_FRAME_SLOT = 6,
    LAST_LINK_SLOT = 5,
    LAST_CODE_SLOT = 12,
    /* What has died is never told, so all is forgotten from time to time. */
    MOST_KNOWN = 50000,
};

struct v8_known_script {
    uint64_t identity;
    struct v8_line_ends line_ends;
};

/* A bytecode array, a piece of code, or a page with neither. */
struct v8_known_object {
    uint64_t checked, digest, function;
};

struct v8_outside {
    struct recorded_process *process;
    struct v8_catalog *catalog;
    struct v8_layout layout;
    struct v8_source_layout sources;
    int code_holder, code_header, code_size, code_flags, kind_mask,
        baseline_kind; /* 0 where V8 states none */
    struct hashmap scripts, objects, foreign_pages;
    struct v8_heap heap;
    struct bytes message;
};

static int constant(void *context, const char *name)
{
    uint64_t address = process_export(context, name, NULL);
    return address ? target_get(process_target(context), int, address) : 0;
}

struct v8_outside *v8_outside_open(struct recorded_process *process, struct v8_catalog *catalog)
{
    struct v8_outside *outside = mem_alloc(sizeof *outside);
    if (!outside)
        return NULL;
    int stream = constant(process, "v8dbg_type_InstructionStream__INSTRUCTION_STREAM_TYPE");
    *outside = (struct v8_outside){
        process,
        catalog,
        .sources =
            {constant(process, "v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE"),
             constant(process, "v8dbg_class_SharedFunctionInfo__name_or_scope_info__Object")
                 ?: constant(process,
                             "v8dbg_class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_")},
        .code_header =
            constant(process, stream ? "v8dbg_class_InstructionStream__instruction_start__uintptr_t"
                                     : "v8dbg_class_Code__instruction_start__uintptr_t"),
        .code_size = constant(process, "v8dbg_class_Code__instruction_size__int"),
        .code_flags = constant(process, "v8dbg_class_Code__flags__uint32_t"),
        .kind_mask = constant(process, "v8dbg_CodeKindFieldMask"),
        .baseline_kind = constant(process, "v8dbg_CodeKindBaseline"),
        .heap = {&outside->layout, .target = process_target(process)}};
    if (!v8_layout_read(&outside->layout, constant, process) || !outside->sources.scope_info ||
        !outside->sources.function_name || !outside->code_header) {
        mem_free(outside);
        return NULL;
    }
    outside->code_holder = stream ?: outside->layout.code;
    outside->layout.bytecode_header = constant(process, "v8dbg_class_BytecodeArray__data__uintptr_t");
    return outside;
}

static void forget_all(struct v8_outside *outside)
{
    hashmap_each (entry, &outside->scripts) {
        vec_free(&((struct v8_known_script *)entry->pointer)->line_ends);
        mem_free(entry->pointer);
    }
    hashmap_each (entry, &outside->objects)
        mem_free(entry->pointer);
    hashmap_free(&outside->scripts);
    hashmap_free(&outside->objects);
    hashmap_free(&outside->foreign_pages);
    v8_catalog_forget(outside->catalog, ALL_ADDRESSES);
}

void v8_outside_close(struct v8_outside *outside)
{
    if (!outside)
        return;
    forget_all(outside);
    vec_free(&outside->message);
    mem_free(outside);
}

/* The value of `key`, which is zeroed if it is new. NULL when memory is short. */
static void *entry_of(struct hashmap *map, uint64_t key, size_t size)
{
    void *value = hashmap_pointer(map, key);
    if (!value && (value = mem_zalloc(size)) && hashmap_put(map, (struct hashmap_entry){key, {value}})) {
        mem_free(value);
        return NULL;
    }
    return value;
}

static struct v8_script_key take_script(struct v8_outside *outside, uint64_t function,
                                        struct v8_script *script)
{
    v8_heap_script(&outside->heap, function, script);
    struct v8_script_message head = {{script->object, script->identity}, script->line_offset};
    struct v8_known_script *known = entry_of(&outside->scripts, script->object, sizeof *known);
    if (known && known->identity != script->identity) {
        known->identity = script->identity;
        known->line_ends.count = 0;
        v8_count_lines(&outside->heap, script->object, &known->line_ends);
        v8_draft_begin(&outside->message, V8_SCRIPT_MESSAGE, &head, sizeof head);
        uint32_t last = 0;
        vec_each (end, &known->line_ends) {
            v8_draft_put_number(&outside->message, v8_small_integer(*end) - last);
            last = v8_small_integer(*end);
        }
        v8_draft_deliver(&outside->message, outside->catalog);
    }
    script->line_ends = known ? known->line_ends.items : NULL;
    script->line_count = known ? known->line_ends.count : 0;
    return head.key;
}

static void take_bytecode(struct v8_outside *outside, uint64_t function, uint64_t object)
{
    struct v8_heap *heap = &outside->heap;
    struct v8_script script;
    struct v8_script_key key = take_script(outside, function, &script);
    struct bytes name = {0};
    int64_t start;
    if (!bytes_printf(&name, "JS:~") && v8_read_function(heap, &outside->sources, function, &name, &start) &&
        !vec_push(&name, ' ')) {
        uint32_t line = v8_script_line(&script, start);
        bool has_path = v8_read_string(heap, script.name, &name);
        bytes_printf(&name, ":%u:1", line);
        v8_heap_learn_positions(heap, object, &script, line);
        /* Without the header's size an offset means nothing. */
        struct code positions =
            outside->layout.bytecode_header ? v8_heap_bytecode_positions(heap, object) : (struct code){0};
        struct v8_bytecode_message head = {object, code_range(v8_heap_bytecode_bytes(heap, object)), key,
                                           has_path ? script.name_length : 0, outside->layout.flag_bits};
        v8_draft_begin(&outside->message, V8_BYTECODE_MESSAGE, &head, sizeof head);
        v8_draft_put_part(&outside->message, name.items, name.count);
        v8_draft_put_part(&outside->message, positions.bytes, positions.size);
        v8_draft_deliver(&outside->message, outside->catalog);
    }
    vec_free(&name);
}

/* Whether the catalog has, for the time of the sample, what is known under `key`. */
static bool is_checked(const struct v8_outside *outside, uint64_t key, const struct machine_frame *frame)
{
    const struct v8_known_object *known = hashmap_pointer(&outside->objects, key);
    return known && frame->sample->stamp <= known->checked;
}

/* The table of positions comes later than its bytecode, if ever. */
static uint64_t digest_function(struct v8_outside *outside, uint64_t function, uint64_t bytecode)
{
    struct v8_heap *heap = &outside->heap;
    uint64_t words[] = {function, outside->layout.flag_bits,
                        v8_heap_member(heap, function, outside->sources.function_name),
                        v8_heap_slot(heap, bytecode, outside->layout.positions_slot)};
    return hash_bytes(words, sizeof words);
}

/* Returns the function's bytecode, or 0. */
static uint64_t take_function(struct v8_outside *outside, uint64_t function)
{
    uint64_t bytecode = v8_heap_bytecode_of(&outside->heap, function);
    struct v8_known_object *known = bytecode ? entry_of(&outside->objects, bytecode, sizeof *known) : NULL;
    if (!known)
        return 0;
    uint64_t digest = digest_function(outside, function, bytecode);
    if (digest != known->digest || !v8_catalog_bytecode(outside->catalog, bytecode)) {
        v8_catalog_forget(outside->catalog, (struct range){bytecode, bytecode + 1});
        take_bytecode(outside, function, bytecode);
    }
    *known = (struct v8_known_object){sys_now(), digest, function};
    return bytecode;
}

static bool is_function_of(struct v8_heap *heap, uint64_t function, uint64_t bytecode)
{
    return v8_heap_type(heap, function) == heap->layout->function &&
           v8_heap_bytecode_of(heap, function) == bytecode;
}

/* A closure may have moved since the sample, and then counts only as long as nothing has taken its place. */
static uint64_t find_function(struct v8_outside *outside, struct machine_frame *frame, uint64_t bytecode)
{
    const struct v8_known_object *known = hashmap_pointer(&outside->objects, bytecode);
    if (known && is_function_of(&outside->heap, known->function, bytecode))
        return known->function;
    uint64_t object;
    for (size_t i = FIRST_FRAME_SLOT;
         i <= LAST_FRAME_SLOT && frame_read(frame, frame->registers[REGISTER_FP] - i * WORD, &object); i++)
        for (size_t k = 1; k <= LAST_LINK_SLOT; k++) {
            uint64_t function = v8_heap_slot(&outside->heap, object, k);
            if (is_function_of(&outside->heap, function, bytecode))
                return function;
        }
    return 0;
}

static void check_bytecode(struct v8_outside *outside, struct machine_frame *frame, uint64_t object)
{
    if (is_checked(outside, object, frame) ||
        v8_heap_type(&outside->heap, object) != outside->layout.bytecode)
        return;
    uint64_t function = find_function(outside, frame, object);
    if (function)
        take_function(outside, function);
    else
        v8_catalog_forget(outside->catalog, (struct range){object, object + 1});
}

void v8_outside_find_bytecode(struct v8_outside *outside, struct machine_frame *frame, uint64_t object)
{
    check_bytecode(outside, frame, object);
    v8_heap_release(&outside->heap);
}

/* The start of the instructions that `address` is in or behind, or 0. */
static uint64_t find_start(struct v8_outside *outside, uint64_t address)
{
    uint64_t words[PAGE / WORD], page = 0, chunk = align_down(address, CHUNK_SIZE);
    for (uint64_t start = align_down(address, CODE_ALIGNMENT); start > chunk + outside->code_header;
         start -= CODE_ALIGNMENT) {
        uint64_t header = start - outside->code_header;
        if (align_down(header, PAGE) != page &&
            !target_read_all(outside->heap.target, page = align_down(header, PAGE), words, sizeof words))
            return 0;
        if (words[header % PAGE / WORD] % WORD == V8_TAG &&
            v8_heap_type(&outside->heap, header + V8_TAG) == outside->code_holder)
            return start;
    }
    return 0;
}

/* V8 11 does not state where the size is: behind the address of the instructions, and a word of flags. */
static uint32_t read_code_size(struct v8_outside *outside, uint64_t code, uint64_t start)
{
    for (size_t i = 1; !outside->code_size && i < LAST_CODE_SLOT; i++)
        if (v8_heap_slot(&outside->heap, code, i) == start)
            outside->code_size = (int)((i + 2) * WORD);
    return outside->code_size ? v8_heap_member(&outside->heap, code, outside->code_size) : 0;
}

static const char *spell_tier(struct v8_outside *outside, uint64_t object, const struct v8_code *code)
{
    /* Maglev's kind follows Sparkplug's, but for V8 11, which has it turned off. */
    bool is_maglev = outside->code_flags && outside->baseline_kind
                         ? (int)(v8_heap_member(&outside->heap, object, outside->code_flags) &
                                 outside->kind_mask) == outside->baseline_kind + 1
                         : !code->table.size;
    return !code->is_optimized ? "JS:^" : is_maglev ? "JS:+" : "JS:*";
}

static void put_calls(struct v8_outside *outside, const struct v8_code *code)
{
    for (size_t id = 0; id < code->inlining_count; id++) {
        struct v8_inlined_call call = {
            code->inlinings[id].call,
            v8_heap_bytecode_of(&outside->heap, v8_heap_inlined(&outside->heap, code, id))};
        vec_append(&outside->message, &call, sizeof call);
    }
}

/* In V8 9 Sparkplug's code does not lead to its bytecode. A function's data leads to both. */
static uint64_t find_baseline_bytecode(struct v8_outside *outside, struct machine_frame *frame, uint64_t code)
{
    struct v8_heap *heap = &outside->heap;
    uint64_t bytecode;
    if (!frame_read(frame, frame->registers[REGISTER_FP] - BYTECODE_FRAME_SLOT * WORD, &bytecode))
        return 0;
    uint64_t data = v8_heap_slot(heap, find_function(outside, frame, bytecode), 1);
    return v8_heap_slot(heap, data, 1) == code ? bytecode : 0;
}

static void take_code(struct v8_outside *outside, struct machine_frame *frame, uint64_t object,
                      struct code instructions)
{
    struct v8_heap *heap = &outside->heap;
    struct v8_code code = v8_heap_code(heap, instructions, V8_ANY_FUNCTION);
    uint64_t bytecode = code.is_optimized ? take_function(outside, code.function) : code.bytecode ?: outside->layout.baseline_data ? find_baseline_bytecode(outside, frame, object) : 0;
    check_bytecode(outside, frame, bytecode);
    /* A regular expression has none. */
    if (!v8_catalog_bytecode(outside->catalog, bytecode))
        return;
    for (size_t id = 0; id < code.inlining_count; id++)
        take_function(outside, v8_heap_inlined(heap, &code, id));
    const char *tier = spell_tier(outside, object, &code);
    unsigned flag_bits = outside->layout.flag_bits;
    uint8_t table[LARGEST_MADE_TABLE];
    if (code.points.instructions.size)
        code.table = (struct code){
            0, table, v8_deopt_points_tabulate(&code.points, flag_bits ?: 1, table, sizeof table)};
    if (code.is_optimized)
        flag_bits = MAX(flag_bits, v8_positions_fit(code.table, instructions.size + 1));
    struct v8_code_message head = {code_range(instructions), bytecode, flag_bits,
                                   .linked = code.is_optimized ? v8_find_link(instructions) : 0};
    struct code bytes =
        v8_heap_bytecode_bytes(heap, code.is_optimized || !outside->layout.bytecode_header ? 0 : bytecode);
    v8_draft_begin(&outside->message, V8_CODE_MESSAGE, &head, sizeof head);
    v8_draft_put_part(&outside->message, tier, strlen(tier));
    v8_draft_put_part(&outside->message, code.table.bytes, code.table.size);
    v8_draft_put_part(&outside->message, bytes.bytes, bytes.size);
    put_calls(outside, &code);
    v8_draft_deliver(&outside->message, outside->catalog);
}

/* Returns false if no code of the heap's is there. */
static bool check_code(struct v8_outside *outside, struct machine_frame *frame, uint64_t address)
{
    struct v8_heap *heap = &outside->heap;
    uint64_t start = find_start(outside, address), object = start ? v8_heap_code_object(heap, start) : 0;
    uint32_t size = object ? read_code_size(outside, object, start) : 0;
    if (address - start >= size || size > LARGEST_CODE)
        return start;
    struct v8_known_object *known = entry_of(&outside->objects, start, sizeof *known);
    uint64_t words[] = {object, size, v8_heap_slot(heap, object, 1), v8_heap_slot(heap, object, 2)};
    uint64_t digest = hash_bytes(words, sizeof words);
    const struct range_entry *entry = rangemap_at(&outside->catalog->records, address);
    if (!known)
        return true;
    if (digest != known->digest || !entry || entry->range.start != start) {
        v8_catalog_forget(outside->catalog, (struct range){start, start + size});
        take_code(outside, frame, object, v8_heap_bytes(heap, start, size));
    }
    *known = (struct v8_known_object){sys_now(), .digest = digest};
    return true;
}

void v8_outside_find_code(struct v8_outside *outside, struct machine_frame *frame, uint64_t address)
{
    const struct range_entry *entry = rangemap_at(&outside->catalog->records, address);
    const struct hashmap_entry *foreign = hashmap_find(&outside->foreign_pages, address / PAGE);
    if (entry ? is_checked(outside, entry->range.start, frame)
              : foreign && frame->sample->stamp < foreign->number)
        return;
    if (outside->objects.count > MOST_KNOWN)
        forget_all(outside);
    if (!check_code(outside, frame, address))
        hashmap_put(
            &outside->foreign_pages,
            (struct hashmap_entry){address / PAGE, .number = frame->sample->stamp + FOREIGN_CODE_PAUSE});
    v8_heap_release(&outside->heap);
}
