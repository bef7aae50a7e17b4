/* V8's heap, read in its code events, while no object moves, or else from outside. V8 states its types and a
 * few offsets in the v8dbg_* constants. The other members are searched for and verified by type, and no
 * pointer is followed into memory that the kernel has not found readable. Objects are tagged words, and 0
 * stands for none. */
#pragma once

#include "os/target.h"
#include "runtimes/v8/deopt_points.h"
#include "runtimes/v8/positions.h"

enum { V8_TAG = 1 }; /* what V8 adds to the address of an object */

/* The low bits of a string's type. */
enum {
    V8_SEQUENTIAL,
    V8_CONS,
    V8_EXTERNAL,
    V8_SLICED,
    V8_THIN = 5,
    V8_STRING_SHAPE = 7,
    V8_ONE_BYTE = 8,
    V8_UNCACHED = 16
};

static inline bool v8_is_string_type(int type)
{
    enum { FIRST_NONSTRING_TYPE = 128 };
    return (unsigned)type < FIRST_NONSTRING_TYPE;
}

struct v8_layout {
    /* Instance types; 0 for one that this V8 lacks. */
    int bytecode, code, function, function_wrapper, script, array, byte_array, trusted_byte_array,
        baseline_data, interpreter_data;
    /* Offsets. */
    int map_type, script_name, script_line_ends, string_length;
    /* Learned from the first functions; 0 until then. */
    _Atomic unsigned positions_slot, flag_bits, verified, bytecode_header, code_distance;
    /* Chunks of the heap, by number. Once the layout is learned we read only members of live objects, and a
     * probe need only tell pointers from the numbers among them. */
    _Atomic uint64_t chunks[1024];
};

/* `constant` gives the value of an export, or 0. Returns false unless this V8 describes a heap of 64-bit
 * words. */
bool v8_layout_read(struct v8_layout *layout, int (*constant)(void *context, const char *name),
                    void *context);

static inline bool v8_layout_is_learned(const struct v8_layout *layout)
{
    enum { FUNCTIONS_TO_VERIFY = 16 };
    return layout->verified >= FUNCTIONS_TO_VERIFY;
}

/* For one event. The rest starts zeroed. */
struct v8_heap {
    struct v8_layout *layout;
    bool is_searching; /* in memory that may hold stale pointers */
    uint64_t readable_pages[16];
    /* From outside, the process. Bytes are then copies, which last until v8_heap_release. */
    struct target *target;
    struct v8_copies VEC(uint8_t *) copies;
};

struct code v8_heap_bytes(struct v8_heap *heap, uint64_t start, size_t size);
void v8_heap_release(struct v8_heap *heap);

uint64_t v8_heap_slot(struct v8_heap *heap, uint64_t object, size_t index);
/* What starts `offset` bytes into the object, up to the end of that word. */
uint64_t v8_heap_member(struct v8_heap *heap, uint64_t object, size_t offset);
/* -1 for what is no object. */
int v8_heap_type(struct v8_heap *heap, uint64_t object);

struct v8_script {
    uint64_t object;
    uint64_t identity; /* within its isolate */
    uint64_t name;
    int32_t name_length;
    int64_t line_offset;
    const uint64_t *line_ends; /* small integers */
    size_t line_count;
};

static inline int32_t v8_small_integer(uint64_t word)
{
    return (int32_t)(word >> 32);
}

/* The SharedFunctionInfo that an event gives as its script. */
uint64_t v8_heap_function(struct v8_heap *heap, const void *handle);

/* Returns false unless the function has a script, whose lines V8 has counted. */
bool v8_heap_script(struct v8_heap *heap, uint64_t function, struct v8_script *script);
uint32_t v8_script_line(const struct v8_script *script, int64_t position);

/* Copies a string of ASCII characters with a NUL. Returns false for any other, or if it does not fit. */
bool v8_heap_string(struct v8_heap *heap, uint64_t string, char *out, size_t size);

/* The BytecodeArray of a function, or the one that holds `bytes`. */
uint64_t v8_heap_bytecode_of(struct v8_heap *heap, uint64_t function);
uint64_t v8_heap_bytecode_at(struct v8_heap *heap, struct range bytes);

/* Its instructions. */
struct code v8_heap_bytecode_bytes(struct v8_heap *heap, uint64_t bytecode);

/* Finds out which member is a BytecodeArray's position table: the one that starts on the function's `line`.
 */
void v8_heap_learn_positions(struct v8_heap *heap, uint64_t bytecode, const struct v8_script *script,
                             uint32_t line);
struct code v8_heap_bytecode_positions(struct v8_heap *heap, uint64_t bytecode);

/* The Code object of the instructions at `start`. */
uint64_t v8_heap_code_object(struct v8_heap *heap, uint64_t start);

/* For v8_heap_code: whichever function optimized code says that it is of. */
enum { V8_ANY_FUNCTION = 2 };

struct v8_code {
    uint64_t bytecode; /* of Sparkplug's code */
    struct code table; /* Sparkplug's offsets, or optimized code's positions */
    bool is_optimized; /* and the following are verified */
    const struct v8_inlining *inlinings;
    size_t inlining_count;
    uint64_t function, literals;
    struct v8_deopt_points points; /* only if optimized code has no table */
};

/* Of the machine code in `instructions`, which was compiled from `function`. It is all empty if that is not
 * found. */
struct v8_code v8_heap_code(struct v8_heap *heap, struct code instructions, uint64_t function);

/* The function that is inlined under that id, which must be below `inlining_count`. */
uint64_t v8_heap_inlined(struct v8_heap *heap, const struct v8_code *code, size_t id);
