/* A callee's jumps are found by a linear sweep, once for each call. Where that cannot tell, it may go
 * anywhere. */
#include "cli/record/unwind/calls.h"

#include "cli/record/unwind/jit_code.h"
#include "cli/record/unwind/native_file.h"
#include "cli/terminal.h"

enum { MOST_REACHED = 8, REMEMBERED_TWINS = 7, MOST_SWEPT_BYTES = 1 << 16, LONGEST_CALL = 8 };

/* What one call leads to. */
struct call_reach {
    const struct generated_function *caller; /* or NULL for native code */
    enum call_fit fit;                       /* for code outside `reached` */
    bool is_native, is_indirect;
    struct twin {
        uint64_t address; /* that call_has_direct_twin was asked about, or 0 */
        bool exists;
    } twins[REMEMBERED_TWINS];
    uint64_t dispatch;
    uint64_t frame_sizes; /* a bit for each number of words */
    size_t count;
    struct range reached[MOST_REACHED];
};

static struct machine_frame locate(struct recorded_process *process, uint64_t address)
{
    struct machine_frame place = {.process = process, .address = address};
    process_locate(process, &place);
    return place;
}

/* The function at `place`; or in a native file, all of the segment if `is_wide`. */
static struct code code_around(const struct machine_frame *place, bool is_wide)
{
    if (!place->is_native)
        return place->code ? generated_function_bytes(place->code) : (struct code){0};
    uint64_t address = place->address - place->file->bias;
    struct code code = is_wide ? native_file_segment(place->file->contents, address)
                               : native_file_function(place->file->contents, address);
    code.address += place->file->bias;
    return code;
}

/* The code before a return address. Empty if that is unknown, or was recorded as zeros. */
static struct code code_before(const struct machine_frame *caller)
{
    static const uint8_t zeros[LONGEST_CALL];
    struct code code = code_around(caller, true);
    if (!host_decoder() || !range_holds(code_range(code), caller->address))
        return (struct code){0};
    code.size = caller->address + 1 - code.address;
    size_t tail = MIN(code.size, sizeof zeros);
    return memcmp(code.bytes + code.size - tail, zeros, tail) == 0 ? (struct code){0} : code;
}

struct call_site call_before(const struct machine_frame *caller)
{
    struct code code = code_before(caller);
    return code.size ? code_last_call(host_decoder(), code) : (struct call_site){0};
}

/* The slot is read as it is now. One that holds native code, as those of a GOT do, seldom changes; for any
 * other this returns 0. */
static uint64_t read_slot(struct recorded_process *process, uint64_t slot)
{
    uint64_t target = target_get(process_target(process), uint64_t, slot);
    return locate(process, target).is_native ? target : 0;
}

/* Looks through an entry of a PLT. */
static uint64_t skip_stub(struct recorded_process *process, uint64_t target)
{
    struct machine_frame place = locate(process, target);
    struct code code = code_around(&place, true);
    for (size_t offset = target - code.address; offset < code.size;) {
        struct insn insn = decoder_next(host_decoder(), code, offset);
        if (insn.flow == FLOW_INDIRECT_JUMP)
            return insn.flags & INSN_PC_OPERAND ? read_slot(process, insn.target) : 0;
        if (!(insn.flags & INSN_PROLOGUE) || offset != target - code.address)
            break;
        offset += insn.size;
    }
    return target;
}

static bool reaches(const struct call_reach *callee, uint64_t address)
{
    for (size_t i = 0; i < callee->count; i++)
        if (range_holds(callee->reached[i], address))
            return true;
    return false;
}

static void add_target(struct recorded_process *process, struct call_reach *callee, uint64_t target)
{
    if (reaches(callee, target))
        return;
    struct machine_frame place = locate(process, skip_stub(process, target));
    struct code code = code_around(&place, false);
    if (!code.size || code.size > MOST_SWEPT_BYTES || callee->count == MOST_REACHED)
        callee->fit = CALL_ANYWHERE;
    else if (!reaches(callee, place.address))
        callee->reached[callee->count++] = code_range(code);
}

static bool has_frame_at(struct recorded_process *process, uint64_t address)
{
    struct machine_frame place = locate(process, address);
    const struct cfi_rule *rule = place.is_native ? frame_rule(&place) : NULL;
    return rule && !cfi_rule_is_frameless(rule);
}

static void sweep(struct recorded_process *process, struct call_reach *callee, uint64_t start)
{
    struct machine_frame place = locate(process, start);
    struct code code = code_around(&place, false);
    for (size_t offset = 0; offset < code.size;) {
        struct insn insn = decoder_next(host_decoder(), code, offset);
        if (insn.flow == FLOW_JUMP || insn.flow == FLOW_BRANCH)
            add_target(process, callee, insn.target);
        else if (insn.flow == FLOW_INDIRECT_JUMP && !has_frame_at(process, code.address + offset))
            callee->fit = CALL_ANYWHERE;
        else if (insn.flow == FLOW_INDIRECT_JUMP && !callee->dispatch)
            callee->dispatch = code.address + offset;
        offset += insn.size;
    }
}

static struct call_reach find_callee(struct recorded_process *process, const struct machine_frame *caller)
{
    struct call_site site = call_before(caller);
    if (!site.size)
        return (struct call_reach){caller->code, .fit = code_before(caller).size ? CALL_NONE : CALL_UNSEEN};
    uint64_t target = site.is_slot ? read_slot(process, site.target) : site.target;
    struct call_reach callee = {caller->code, site.is_sure ? CALL_ELSEWHERE : CALL_ANYWHERE,
                                .is_native = locate(process, target).is_native, .is_indirect = !site.is_sure};
    add_target(process, &callee, target);
    for (size_t i = 0; i < callee.count; i++)
        sweep(process, &callee, callee.reached[i].start);
    return callee;
}

static struct call_reach *callee_of(const struct machine_frame *caller)
{
    struct recorded_process *process = caller->process;
    struct hashmap_entry *entry = must_have(hashmap_add(process_callees(process), caller->address));
    struct call_reach *callee = entry->pointer;
    if (!callee || callee->caller != caller->code) {
        callee = entry->pointer = callee ?: must_have(mem_alloc(sizeof *callee));
        *callee = find_callee(process, caller);
    }
    return callee;
}

struct call call_examine(const struct machine_frame *caller, uint64_t address)
{
    const struct call_reach *callee = callee_of(caller);
    if (reaches(callee, address))
        return (struct call){CALL_HERE, callee->is_native, 0};
    return (struct call){callee->fit, callee->is_native, callee->dispatch};
}

static bool calls_directly(const struct machine_frame *caller, uint64_t function)
{
    struct code code = code_around(caller, false);
    for (size_t offset = 0; offset < MIN(code.size, (size_t)MOST_SWEPT_BYTES);) {
        struct insn insn = decoder_next(host_decoder(), code, offset);
        if (insn.flow == FLOW_CALL && skip_stub(caller->process, insn.target) == function)
            return true;
        offset += insn.size;
    }
    return false;
}

bool call_has_direct_twin(const struct machine_frame *caller, const struct machine_frame *frame)
{
    if (!caller->is_native || !frame->is_native)
        return false;
    struct call_reach *callee = callee_of(caller);
    if (!callee->is_indirect || reaches(callee, frame->address))
        return false;
    struct twin *twin = &callee->twins[frame->address % REMEMBERED_TWINS];
    if (twin->address != frame->address)
        *twin = (struct twin){frame->address, calls_directly(caller, code_around(frame, false).address)};
    return twin->exists;
}

static uint64_t bit_for_size(uint64_t size)
{
    return size / sizeof size < 64 ? UINT64_C(1) << size / sizeof size : 0;
}

void call_note_frame(const struct machine_frame *caller, uint64_t size)
{
    callee_of(caller)->frame_sizes |= bit_for_size(size);
}

bool call_makes_frame(const struct machine_frame *caller, uint64_t size)
{
    return callee_of(caller)->frame_sizes & bit_for_size(size);
}
