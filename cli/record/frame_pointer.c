/* Finds a waiting thread's frame pointer, in the first frame whose rule needs it, if no callee has saved it.
 * The stack is full of old frames, so the search starts where the function's prologue says that it should. */
#include "cli/record/waits.h"

#ifdef __x86_64__

#include "cli/terminal.h"

#include <capstone.h>

enum {
    LARGEST_FUNCTION = 64 << 10,
    LONGEST_PROLOGUE = 256,
    LARGEST_GROWTH = 64 << 10, /* of a frame after its prologue */
    LINK_SIZE = 3,
    WORD = 8,
};

struct pointer_finder {
    csh capstone;               /* once it is needed */
    struct hashmap frame_sizes; /* by the address in a function, plus 1 */
};

static bool needs_pointer(const struct machine_frame *frame, uint64_t address)
{
    struct machine_frame other = {.process = frame->process, .address = address};
    const struct cfi_rule *rule = frame_rule(&other);
    return rule && !rule->cfa.operations && rule->cfa.base == REGISTER_FP;
}

/* The end of the nearest `mov %rsp, %rbp` before the frame's address that the rules know of, or 0. */
static uint64_t find_link(const struct machine_frame *frame)
{
    uint8_t bytes[LINK_SIZE];
    for (uint64_t at = frame->address - LINK_SIZE;
         frame->address - at < LARGEST_FUNCTION && mapped_file_read(frame->file, at, bytes, sizeof bytes);
         at--)
        if ((!memcmp(bytes, "\x48\x89\xe5", LINK_SIZE) || !memcmp(bytes, "\x48\x8b\xec", LINK_SIZE)) &&
            !needs_pointer(frame, at) && needs_pointer(frame, at + LINK_SIZE))
            return at + LINK_SIZE;
    return 0;
}

/* At least how far the stack pointer is below the frame pointer. */
static uint64_t measure_frame(struct pointer_finder *finder, const struct machine_frame *frame)
{
    uint8_t bytes[LONGEST_PROLOGUE];
    uint64_t address = find_link(frame), size = 0;
    size_t left = MIN(frame->address - address, sizeof bytes);
    if (!address || !mapped_file_read(frame->file, address, bytes, left))
        return 0;
    if (!finder->capstone && (cs_open(CS_ARCH_X86, CS_MODE_64, &finder->capstone) != CS_ERR_OK ||
                              cs_option(finder->capstone, CS_OPT_DETAIL, CS_OPT_ON) != CS_ERR_OK))
        return 0;
    const uint8_t *at = bytes;
    cs_insn *instruction = must_have(cs_malloc(finder->capstone));
    while (cs_disasm_iter(finder->capstone, &at, &left, &address, instruction) &&
           instruction->id != X86_INS_CALL && !cs_insn_group(finder->capstone, instruction, CS_GRP_JUMP)) {
        const cs_x86_op *operands = instruction->detail->x86.operands;
        if (instruction->id == X86_INS_PUSH)
            size += WORD;
        else if (instruction->id == X86_INS_SUB && operands[0].type == X86_OP_REG &&
                 operands[0].reg == X86_REG_RSP && operands[1].type == X86_OP_IMM)
            size += operands[1].imm;
    }
    cs_free(instruction, 1);
    return size;
}

/* Whether a call ends at `address`: a direct one, or one through a register or memory. */
static bool follows_call(const struct machine_frame *frame, uint64_t address)
{
    uint8_t bytes[7];
    const struct mapped_file *file = process_file_at(frame->process, address - 1);
    struct machine_frame place = {.address = address - 1};
    if (!file)
        return process_locate(frame->process, &place) != CODE_NONE;
    if (!mapped_file_read(file, address - sizeof bytes, bytes, sizeof bytes))
        return false;
    for (size_t i = 0; i + 1 < sizeof bytes; i++)
        if (bytes[i] == 0xff && (bytes[i + 1] & 0x38) == 0x10)
            return true;
    return bytes[sizeof bytes - 5] == 0xe8;
}

static enum frame_step find_pointer(void *state, struct machine_frame *frame)
{
    struct pointer_finder *finder = state;
    if (frame->registers[REGISTER_FP] != UNKNOWN_FRAME_POINTER || frame->sample->state != SAMPLE_WAITING ||
        !frame->is_native || !needs_pointer(frame, frame->address))
        return STEP_PASS;
    struct hashmap_entry *known = must_have(hashmap_add(&finder->frame_sizes, frame->address));
    known->number = known->number ?: measure_frame(finder, frame) + 1;
    uint64_t lowest = frame->registers[REGISTER_SP] + known->number - 1, return_address;
    for (uint64_t pointer = align_up(lowest, (uint64_t)2 * WORD);
         pointer < lowest + LARGEST_GROWTH && frame_read(frame, pointer + WORD, &return_address);
         pointer += (uint64_t)2 * WORD)
        if (follows_call(frame, return_address)) {
            frame->registers[REGISTER_FP] = frame->caller[REGISTER_FP] = pointer;
            break;
        }
    return STEP_PASS;
}

static void *attach(struct recorded_process *process)
{
    (void)process;
    return zeroed(1, sizeof(struct pointer_finder));
}

static void detach(void *state)
{
    struct pointer_finder *finder = state;
    if (finder->capstone)
        cs_close(&finder->capstone);
    hashmap_free(&finder->frame_sizes);
    free(finder);
}

RUNTIME_FRAMES(frame_pointer, .attach = attach, .detach = detach, .frame = find_pointer);

#endif
