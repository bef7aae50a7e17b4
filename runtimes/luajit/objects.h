/* LuaJIT's objects and frames, as lj_obj.h and lj_frame.h have them. Its assembly code fixes these, and every
 * walk checks them against each other. The global state does change between releases, so that is searched. */
#pragma once

#include "runtimes/luajit/luajit.h"

enum luajit_type { LJ_STRING = 4, LJ_THREAD = 6, LJ_PROTO, LJ_FUNCTION, LJ_TRACE, LJ_TABLE = 11 };

enum { LJ_SLOT = 8, LJ_INSTRUCTION = 4, LJ_STRING_HEADER = 24 };

struct luajit_state {
    uint64_t next;
    uint8_t marked, type;
    uint64_t global, gray, base, top, stack_end, stack, upvalues, globals, c_frame, stack_size;
};

/* The bytecode follows it. */
struct luajit_proto {
    uint64_t next;
    uint8_t marked, type, parameters, frame_size;
    uint32_t code_size;
    uint64_t unused, gray, constants, upvalues;
    uint32_t object_count, number_count, size, flags;
    uint64_t chunk_name;
    uint32_t first_line, line_count;
    uint64_t lines, upvalue_names, variables;
};

struct luajit_function {
    uint64_t next;
    uint8_t marked, type, builtin;
    uint64_t environment, gray, code;
};

struct luajit_trace {
    uint64_t next;
    uint8_t marked, type;
    uint16_t snapshot_count;
    uint32_t instruction_count;
    uint64_t unused, gray, instructions;
    uint32_t first_constant, entry_count;
    uint64_t snapshots, entries, start_proto, start_pc;
    uint32_t start_instruction, code_size;
    uint64_t code;
};

enum { LJ_SCRIPT_FUNCTION, LJ_C_FUNCTION }; /* higher values of `builtin` number the standard library */

/* The slot below a frame's base leads to its caller. It is the caller's pc, or a size and one of these. */
enum { LJ_FRAME_C = 1, LJ_FRAME_CONTINUATION, LJ_FRAME_VARARG, LJ_FRAME_PROTECTED_C = 5, LJ_FRAME_KIND = 7 };

static inline bool luajit_link_is_pc(uint64_t link)
{
    return link % LJ_INSTRUCTION == 0;
}

/* The object in a slot if it has `type`, or 0. */
static inline uint64_t luajit_object(uint64_t value, enum luajit_type type)
{
    enum { POINTER_BITS = 47 };
    return ~value >> POINTER_BITS == type ? value & ((UINT64_C(1) << POINTER_BITS) - 1) : 0;
}

bool luajit_read_proto(struct walk *walk, uint64_t address, struct luajit_proto *proto);

/* Whether `pc`, which points after an instruction, belongs to the prototype at `address`. */
static inline bool luajit_proto_holds(uint64_t address, const struct luajit_proto *proto, uint64_t pc)
{
    return pc % LJ_INSTRUCTION == 0 && (pc - address - sizeof *proto) / LJ_INSTRUCTION <= proto->code_size;
}

/* The address of the prototype that holds `pc`, or 0. */
uint64_t luajit_find_proto(struct walk *walk, uint64_t pc, struct luajit_proto *proto);

/* Returns 0 if it is not known. */
uint32_t luajit_line(struct walk *walk, uint64_t address, const struct luajit_proto *proto, uint64_t pc);

/* The base of the frame that `link` leads to, or 0. */
uint64_t luajit_caller_base(struct walk *walk, uint64_t base, uint64_t link);

/* The name under which the standard library in `globals` holds a function. `name` has room for
 * WALK_TEXT_SIZE.
 */
bool luajit_builtin_name(struct walk *walk, uint64_t globals, uint64_t function, char *name);

/* A trace keeps the frames of the functions that it has inlined in a snapshot, not on Lua's stack. */
struct luajit_snapshot {
    uint64_t base, pc; /* of the innermost of them */
    uint64_t trace_base, entries, constants;
    unsigned entry_count;
};

/* Finds the snapshot for the place where this thread is in trace `number`, which started with `base`. */
bool luajit_find_snapshot(struct walk *walk, struct luajit_runtime *luajit, uint64_t global, uint32_t number,
                          uint64_t base, uint64_t c_frame, struct luajit_snapshot *snapshot);

/* The constant that the snapshot has for a slot, or 0. */
uint64_t luajit_snapshot_slot(struct walk *walk, const struct luajit_snapshot *snapshot, uint64_t address);
