#include "runtimes/v8/heap.h"

#include "os/safe_read.h"

#include <stdatomic.h>

#define WORD sizeof(uint64_t)

enum {
    WEAK = 2, /* what V8 adds to a weak reference */
    SMALLEST_PAGE = 4096,
    LARGEST_COPY = 16 << 20,
    CHUNK_SIZE = 256 << 10,
    ARRAY_HEADER = 2, /* words: the map and the length */
    /* How far we search. Each is a little above the most that V8 9 to 14 need. */
    LARGEST_HEADER = 160,  /* bytes, before bytecode or machine code */
    FIRST_SCRIPT_SLOT = 4, /* in a function */
    LAST_SCRIPT_SLOT = 6,
    LAST_POSITIONS_SLOT = 6, /* in a BytecodeArray */
    LARGEST_SAFEPOINTS = 8192,
    LAST_FUNCTION_SLOT = 14, /* in deoptimization data */
};

bool v8_layout_read(struct v8_layout *layout, int (*constant)(void *context, const char *name), void *context)
{
    int word_size = 0;
    const struct {
        int *value;
        const char *name;
    } wanted[] = {
        {&word_size, "v8dbg_TaggedSize"},
        {&layout->bytecode, "v8dbg_type_BytecodeArray__BYTECODE_ARRAY_TYPE"},
        {&layout->code, "v8dbg_type_Code__CODE_TYPE"},
        {&layout->function, "v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"},
        {&layout->function_wrapper,
         "v8dbg_type_SharedFunctionInfoWrapper__SHARED_FUNCTION_INFO_WRAPPER_TYPE"},
        {&layout->script, "v8dbg_type_Script__SCRIPT_TYPE"},
        {&layout->array, "v8dbg_type_FixedArray__FIXED_ARRAY_TYPE"},
        {&layout->byte_array, "v8dbg_type_ByteArray__BYTE_ARRAY_TYPE"},
        {&layout->trusted_byte_array, "v8dbg_type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE"},
        {&layout->baseline_data, "v8dbg_type_BaselineData__BASELINE_DATA_TYPE"},
        {&layout->interpreter_data, "v8dbg_type_InterpreterData__INTERPRETER_DATA_TYPE"},
        {&layout->map_type, "v8dbg_class_Map__instance_type__uint16_t"},
        {&layout->script_name, "v8dbg_class_Script__name__Object"},
        {&layout->script_line_ends, "v8dbg_class_Script__line_ends__Object"},
        {&layout->string_length, "v8dbg_class_String__length__int32_t"},
    };
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        *wanted[i].value = constant(context, wanted[i].name);
    return word_size == WORD && layout->bytecode && layout->code && layout->function && layout->script &&
           layout->map_type;
}

static bool is_page_readable(struct v8_heap *heap, uint64_t address)
{
    if (heap->target)
        return target_read_all(heap->target, address, &(char){0}, 1);
    uint64_t page = address / SMALLEST_PAGE,
             *known = &heap->readable_pages[page % COUNT_OF(heap->readable_pages)];
    if (page && *known != page && safe_read_probe(address) == 0)
        *known = page;
    return page && *known == page;
}

static bool is_readable(struct v8_heap *heap, uint64_t address)
{
    if (heap->target || heap->is_searching || !v8_layout_is_learned(heap->layout))
        return is_page_readable(heap, address);
    uint64_t chunk = address / CHUNK_SIZE;
    _Atomic uint64_t *known = &heap->layout->chunks[chunk % COUNT_OF(heap->layout->chunks)];
    if (chunk && atomic_load_explicit(known, memory_order_relaxed) == chunk)
        return true;
    if (!is_page_readable(heap, address))
        return false;
    atomic_store_explicit(known, chunk, memory_order_relaxed);
    return true;
}

/* `address` is aligned. */
static uint64_t word_at(struct v8_heap *heap, uint64_t address)
{
    if (heap->target)
        return target_get(heap->target, uint64_t, address);
    return is_readable(heap, address) ? *(const uint64_t *)address : 0;
}

static bool is_object(uint64_t word)
{
    return word % WORD == V8_TAG;
}

uint64_t v8_heap_slot(struct v8_heap *heap, uint64_t object, size_t index)
{
    return is_object(object) ? word_at(heap, object - V8_TAG + index * WORD) : 0;
}

uint64_t v8_heap_member(struct v8_heap *heap, uint64_t object, size_t offset)
{
    return v8_heap_slot(heap, object, offset / WORD) >> (offset % WORD * 8);
}

int v8_heap_type(struct v8_heap *heap, uint64_t object)
{
    uint64_t map = v8_heap_slot(heap, object, 0);
    return is_object(map) ? (uint16_t)v8_heap_member(heap, map, heap->layout->map_type) : -1;
}

static bool has_type(struct v8_heap *heap, uint64_t object, int type)
{
    return type && v8_heap_type(heap, object) == type;
}

static uint32_t length_of(struct v8_heap *heap, uint64_t array)
{
    uint64_t word = v8_heap_slot(heap, array, 1);
    return (uint32_t)word ?: (uint32_t)v8_small_integer(word);
}

struct code v8_heap_bytes(struct v8_heap *heap, uint64_t start, size_t size)
{
    if (!heap->target)
        return (struct code){start, (const uint8_t *)start, size};
    uint8_t *copy = size <= LARGEST_COPY && !vec_reserve(&heap->copies, 1) ? mem_alloc(size) : NULL;
    if (copy)
        vec_push(&heap->copies, copy);
    return copy && target_read_all(heap->target, start, copy, size) ? (struct code){start, copy, size}
                                                                    : (struct code){0};
}

void v8_heap_release(struct v8_heap *heap)
{
    vec_each (copy, &heap->copies)
        mem_free(*copy);
    vec_free(&heap->copies);
}

/* `size` bytes, which start `offset` bytes into the object. */
static struct code bytes_in(struct v8_heap *heap, uint64_t object, size_t offset, size_t size)
{
    uint64_t start = object - V8_TAG + offset;
    if (!is_object(object) || !size || !is_readable(heap, start) || !is_readable(heap, start + size - 1))
        return (struct code){0};
    return v8_heap_bytes(heap, start, size);
}

static struct code byte_array(struct v8_heap *heap, uint64_t array)
{
    bool is_one = has_type(heap, array, heap->layout->byte_array) ||
                  has_type(heap, array, heap->layout->trusted_byte_array);
    return bytes_in(heap, array, ARRAY_HEADER * WORD, is_one ? length_of(heap, array) : 0);
}

uint64_t v8_heap_function(struct v8_heap *heap, const void *handle)
{
    uint64_t word = (uintptr_t)handle, function = word % WORD ? word : word_at(heap, word);
    return has_type(heap, function, heap->layout->function) ? function : 0;
}

static bool is_string(struct v8_heap *heap, uint64_t object)
{
    return v8_is_string_type(v8_heap_type(heap, object));
}

bool v8_heap_script(struct v8_heap *heap, uint64_t function, struct v8_script *script)
{
    const struct v8_layout *layout = heap->layout;
    uint64_t object = 0;
    for (size_t i = FIRST_SCRIPT_SLOT; i <= LAST_SCRIPT_SLOT && !object; i++)
        object = has_type(heap, v8_heap_slot(heap, function, i), layout->script)
                     ? v8_heap_slot(heap, function, i)
                     : 0;
    uint64_t name = v8_heap_member(heap, object, layout->script_name),
             ends = v8_heap_member(heap, object, layout->script_line_ends);
    /* The line offset follows the name, and the script's number follows the line ends. */
    *script = (struct v8_script){
        .object = object,
        .identity = object * 31 + v8_heap_member(heap, object, layout->script_line_ends + WORD) + ends,
        .name = name,
        .name_length = is_string(heap, name) ? (int32_t)v8_heap_member(heap, name, layout->string_length) : 0,
        .line_offset = v8_small_integer(v8_heap_member(heap, object, layout->script_name + WORD))};
    bool is_array = has_type(heap, ends, layout->array);
    struct code bytes =
        bytes_in(heap, ends, ARRAY_HEADER * WORD, is_array ? length_of(heap, ends) * WORD : 0);
    script->line_ends = (const uint64_t *)bytes.bytes;
    script->line_count = bytes.size / WORD;
    return script->line_count > 0;
}

uint32_t v8_script_line(const struct v8_script *script, int64_t position)
{
    size_t low = 0;
    for (size_t high = script->line_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (v8_small_integer(script->line_ends[middle]) < position)
            low = middle + 1;
        else
            high = middle;
    }
    return position < 0 || low == script->line_count ? 0 : MAX((int64_t)low + 1 + script->line_offset, 0);
}

bool v8_heap_string(struct v8_heap *heap, uint64_t string, char *out, size_t size)
{
    size_t length = (uint32_t)v8_heap_member(heap, string, heap->layout->string_length);
    int shape = v8_heap_type(heap, string) & V8_STRING_SHAPE;
    /* Either leads to the whole string, once V8 has flattened it. */
    if (is_string(heap, string) && (shape == V8_CONS || shape == V8_THIN))
        string = v8_heap_slot(heap, string, ARRAY_HEADER);
    if (!is_string(heap, string) ||
        (v8_heap_type(heap, string) & (V8_STRING_SHAPE | V8_ONE_BYTE)) != (V8_SEQUENTIAL | V8_ONE_BYTE) ||
        length != (uint32_t)v8_heap_member(heap, string, heap->layout->string_length) || length >= size)
        return false;
    struct code text = bytes_in(heap, string, ARRAY_HEADER * WORD, length);
    for (size_t i = 0; i < text.size; i++)
        if ((out[i] = (char)text.bytes[i]) == '\0' || text.bytes[i] > INT8_MAX)
            return false;
    out[text.size] = '\0';
    return text.size > 0;
}

/* Sparkplug's code and a copy of the interpreter's entry each come between a function and its bytecode. */
static uint64_t find_bytecode(struct v8_heap *heap, uint64_t data, int steps)
{
    const struct v8_layout *layout = heap->layout;
    int type = v8_heap_type(heap, data);
    if (type == layout->bytecode)
        return data;
    if (!steps || !type ||
        (type != layout->code && type != layout->baseline_data && type != layout->interpreter_data))
        return 0;
    return find_bytecode(heap, v8_heap_slot(heap, data, 2), steps - 1)
               ?: find_bytecode(heap, v8_heap_slot(heap, data, 1), steps - 1);
}

uint64_t v8_heap_bytecode_of(struct v8_heap *heap, uint64_t function)
{
    return find_bytecode(heap, v8_heap_slot(heap, function, 1), 2);
}

static uint64_t bytecode_before(struct v8_heap *heap, struct range bytes, size_t header_size)
{
    uint64_t object = bytes.start - header_size + V8_TAG;
    return length_of(heap, object) == range_size(bytes) && has_type(heap, object, heap->layout->bytecode)
               ? object
               : 0;
}

uint64_t v8_heap_bytecode_at(struct v8_heap *heap, struct range bytes)
{
    struct v8_layout *layout = heap->layout;
    heap->is_searching = true;
    for (size_t size = ARRAY_HEADER * WORD + bytes.start % WORD;
         !layout->bytecode_header && size < LARGEST_HEADER; size += WORD)
        if (bytecode_before(heap, bytes, size))
            layout->bytecode_header = size;
    heap->is_searching = false;
    return bytecode_before(heap, bytes, layout->bytecode_header);
}

struct code v8_heap_bytecode_bytes(struct v8_heap *heap, uint64_t bytecode)
{
    return bytes_in(heap, bytecode, heap->layout->bytecode_header, length_of(heap, bytecode));
}

void v8_heap_learn_positions(struct v8_heap *heap, uint64_t bytecode, const struct v8_script *script,
                             uint32_t line)
{
    struct v8_layout *layout = heap->layout;
    for (size_t i = ARRAY_HEADER; i <= LAST_POSITIONS_SLOT; i++) {
        struct code table = byte_array(heap, v8_heap_slot(heap, bytecode, i));
        unsigned flag_bits = v8_positions_fit(table, length_of(heap, bytecode));
        struct v8_position_reader reader = v8_positions_open(table, flag_bits);
        /* Any small number is on the first line. */
        if (line > 1 && flag_bits && v8_positions_next(&reader) &&
            v8_script_line(script, v8_position_unpack(reader.packed).in_script) == line) {
            layout->flag_bits = MAX((unsigned)layout->flag_bits, flag_bits);
            layout->positions_slot = i;
            layout->verified++;
        }
    }
}

struct code v8_heap_bytecode_positions(struct v8_heap *heap, uint64_t bytecode)
{
    unsigned index = heap->layout->positions_slot;
    return byte_array(heap, index ? v8_heap_slot(heap, bytecode, index) : 0);
}

/* Up to V8 10 the instructions are part of the Code object. Later, a word before them points to it. */
static uint64_t code_at(struct v8_heap *heap, uint64_t address)
{
    uint64_t object = word_at(heap, address);
    if (has_type(heap, object, heap->layout->code))
        return object;
    return has_type(heap, address + V8_TAG, heap->layout->code) ? address + V8_TAG : 0;
}

uint64_t v8_heap_code_object(struct v8_heap *heap, uint64_t start)
{
    struct v8_layout *layout = heap->layout;
    heap->is_searching = true;
    for (size_t distance = WORD; !layout->code_distance && distance < LARGEST_HEADER; distance += WORD)
        if (code_at(heap, align_down(start, WORD) - distance))
            layout->code_distance = distance;
    heap->is_searching = false;
    return layout->code_distance ? code_at(heap, align_down(start, WORD) - layout->code_distance) : 0;
}

static uint64_t unwrap_function(struct v8_heap *heap, uint64_t word)
{
    word &= ~(uint64_t)WEAK;
    word = has_type(heap, word, heap->layout->function_wrapper) ? v8_heap_slot(heap, word, 1) : word;
    return has_type(heap, word, heap->layout->function) ? word : 0;
}

/* Deoptimization data holds the literals, some numbers, the function, the inlining positions, and two numbers
 * on exits. */
static void read_deoptimization_data(struct v8_heap *heap, uint64_t data, struct v8_code *code)
{
    size_t end = MIN(ARRAY_HEADER + (size_t)length_of(heap, data), (size_t)LAST_FUNCTION_SLOT);
    for (size_t i = ARRAY_HEADER; i + 1 < end && !code->is_optimized; i++) {
        uint64_t element = v8_heap_slot(heap, data, i);
        uint64_t function = unwrap_function(heap, element);
        if (function == code->function || (function && code->function == V8_ANY_FUNCTION)) {
            code->function = function;
            struct code bytes = byte_array(heap, v8_heap_slot(heap, data, i + 1));
            code->inlinings = (const struct v8_inlining *)bytes.bytes;
            code->inlining_count = bytes.size / sizeof *code->inlinings;
            code->points.exits = v8_small_integer(v8_heap_slot(heap, data, i + 2));
            code->points.check_count = v8_small_integer(v8_heap_slot(heap, data, i + 3));
            code->is_optimized = bytes.size % sizeof *code->inlinings == 0;
        } else if (is_object(element)) {
            code->literals = element;
        }
    }
}

/* The relocation information is the last array in the header, and the safepoints follow the instructions. */
static void locate_points(struct v8_heap *heap, struct code instructions, struct v8_deopt_points *points)
{
    points->instructions = instructions;
    for (size_t back = 1; back * WORD < heap->layout->code_distance && !points->relocations.size; back++)
        points->relocations =
            byte_array(heap, word_at(heap, align_down(instructions.address, WORD) - back * WORD));
    uint64_t start = code_range(instructions).end, end = start;
    while (end - start < LARGEST_SAFEPOINTS && is_page_readable(heap, end))
        end = align_down(end, SMALLEST_PAGE) + SMALLEST_PAGE;
    points->safepoints = v8_heap_bytes(heap, start, end - start);
}

struct v8_code v8_heap_code(struct v8_heap *heap, struct code instructions, uint64_t function)
{
    /* Up to V8 11 the relocation information comes first. The table follows the deoptimization data. */
    uint64_t object = function ? v8_heap_code_object(heap, instructions.address) : 0;
    size_t data = has_type(heap, v8_heap_slot(heap, object, 1), heap->layout->byte_array) ? 2 : 1;
    struct v8_code code = {.table = byte_array(heap, v8_heap_slot(heap, object, data + 1)),
                           .function = function};
    code.bytecode = find_bytecode(heap, v8_heap_slot(heap, object, data), 1);
    if (object && !code.bytecode)
        read_deoptimization_data(heap, v8_heap_slot(heap, object, data), &code);
    if (code.is_optimized && !code.table.size)
        locate_points(heap, instructions, &code.points);
    return code;
}

uint64_t v8_heap_inlined(struct v8_heap *heap, const struct v8_code *code, size_t id)
{
    int32_t index = code->inlinings[id].function;
    if (index < 0)
        return code->function;
    return (uint32_t)index < length_of(heap, code->literals)
               ? unwrap_function(heap, v8_heap_slot(heap, code->literals, ARRAY_HEADER + (size_t)index))
               : 0;
}
