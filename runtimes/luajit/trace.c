/* Finds the snapshot for a place in a trace's machine code. The structures are those of lj_jit.h. */
#include "runtimes/luajit/objects.h"
#include "sample_ring.h"

#ifdef __x86_64__
enum { CODE_UNIT = 1, LINK_REGISTER = REGISTER_PC };
#else
enum { CODE_UNIT = 4, LINK_REGISTER = REGISTER_FP + 1 };
#endif

enum {
    LARGEST_JIT_STATE = 4096, /* with the global state, which it follows */
    LARGEST_SPILL_AREA = 1024 + 64,
    ENTRY_REFERENCE = 0xffff,
    ENTRY_SLOT_SHIFT = 24,
    FIRST_INSTRUCTION = 0x8000, /* lower references are constants */
};

struct snapshot_header {
    uint32_t first_entry;
    uint16_t reference, code_offset;
    uint8_t slot_count, top_slot, entry_count, exits;
};

/* Where the trace is: at the program counter, or at the return address of a function that it has called. */
static uint64_t place_in(struct walk *walk, const struct luajit_trace *trace, uint64_t c_frame)
{
    struct range code = {trace->code, trace->code + trace->code_size};
    if (range_holds(code, walk->registers[REGISTER_PC]))
        return walk->registers[REGISTER_PC];
    if (range_holds(code, walk->registers[LINK_REGISTER]))
        return walk->registers[LINK_REGISTER] - 1;
    /* Stale addresses lie in the trace's spill slots, above the true one. */
    for (uint64_t at = MAX(c_frame - LARGEST_SPILL_AREA, align_up(walk->stack.start, 8)); at < c_frame;
         at += 8) {
        uint64_t address = walk_word(walk, at);
        if (range_holds(code, address))
            return address - 1;
    }
    return 0;
}

static bool read_trace(struct walk *walk, uint64_t list, uint32_t number, struct luajit_trace *trace)
{
    return list % 8 == 0 && walk_read(walk, walk_word(walk, list + number * 8ull), trace, sizeof *trace) &&
           trace->type == LJ_TRACE;
}

/* The list of traces is the field whose entry for the running trace has our place in its code. */
static uint16_t learn_traces(struct walk *walk, struct luajit_runtime *luajit, uint64_t global,
                             uint32_t number, uint64_t c_frame)
{
    uint64_t pc = walk->registers[REGISTER_PC];
    for (unsigned offset = 8; !luajit->traces && offset < LARGEST_JIT_STATE && !range_holds(luajit->code, pc);
         offset += 8) {
        struct luajit_trace trace;
        uint64_t list = walk_word(walk, global + offset);
        if (list > global - (UINT64_C(1) << 32) && list < global + (UINT64_C(1) << 32) &&
            read_trace(walk, list, number, &trace) && place_in(walk, &trace, c_frame) &&
            !walk_word(walk, list))
            luajit->traces = offset;
    }
    return luajit->traces;
}

bool luajit_find_snapshot(struct walk *walk, struct luajit_runtime *luajit, uint64_t global, uint32_t number,
                          uint64_t base, uint64_t c_frame, struct luajit_snapshot *snapshot)
{
    struct luajit_trace trace;
    uint16_t list = learn_traces(walk, luajit, global, number, c_frame);
    if (!list || !read_trace(walk, walk_word(walk, global + list), number, &trace))
        return false;
    uint64_t place = place_in(walk, &trace, c_frame);
    struct snapshot_header header, next;
    if (!place || !walk_read(walk, trace.snapshots, &header, sizeof header))
        return false;
    for (size_t i = 1; i < trace.snapshot_count; i++, header = next)
        if (!walk_read(walk, trace.snapshots + i * sizeof next, &next, sizeof next) ||
            next.code_offset > (place - trace.code) / CODE_UNIT)
            break;

    /* After the entries comes the pc of the next instruction, with the frame's slot in its low byte. */
    uint64_t entries = trace.entries + header.first_entry * sizeof(uint32_t);
    uint64_t pc_and_slot = walk_word(walk, entries + header.entry_count * sizeof(uint32_t));
    *snapshot = (struct luajit_snapshot){.base = base + (pc_and_slot & 0xff) * LJ_SLOT,
                                         .pc = (pc_and_slot >> 8) + LJ_INSTRUCTION,
                                         .trace_base = base,
                                         .entries = entries,
                                         .entry_count = header.entry_count,
                                         .constants = trace.instructions};
    return pc_and_slot;
}

uint64_t luajit_snapshot_slot(struct walk *walk, const struct luajit_snapshot *snapshot, uint64_t address)
{
    /* Slots count from the function of the trace's own frame. */
    uint64_t slot = (address - snapshot->trace_base) / LJ_SLOT + 2;
    for (unsigned i = 0; i < snapshot->entry_count; i++) {
        uint32_t entry = walk_get(walk, uint32_t, snapshot->entries + i * sizeof entry);
        uint32_t reference = entry & ENTRY_REFERENCE;
        if (entry >> ENTRY_SLOT_SHIFT == slot)
            return reference < FIRST_INSTRUCTION ? walk_word(walk, snapshot->constants + (reference + 1) * 8)
                                                 : 0;
    }
    return 0;
}
