/* libdw finds a rule in microseconds and gives each of its values as an expression. Nearly all are a register
 * plus an offset, and in that form a step takes nanoseconds. */
#include "cli/record/unwind/cfi.h"

#include "cli/record/unwind/expression.h"
#include "cli/terminal.h"
#include "ehframe.h"
#include "os/machine.h"

#include <dwarf.h>

struct cfi_rule *cfi_rule_new(void)
{
    return must_have(mem_zalloc(sizeof(struct cfi_rule) + REGISTER_COUNT * sizeof(struct cfi_value)));
}

struct cfi_rule *cfi_rule_shrink(struct cfi_rule *rule)
{
    struct cfi_rule *fitted = must_have(mem_copy(rule, sizeof *rule + rule->count * sizeof *rule->values));
    mem_free(rule);
    return fitted;
}

void cfi_rule_free(struct cfi_rule *rule)
{
    if (!rule)
        return;
    mem_free(rule->cfa.operations);
    for (size_t i = 0; i < rule->count; i++)
        mem_free(rule->values[i].operations);
    mem_free(rule);
}

static struct cfi_value compact(const Dwarf_Op *operations, size_t count, bool is_saved)
{
    const Dwarf_Op *first = operations;
    if (operations[count - 1].atom == DW_OP_stack_value)
        count--, is_saved = false;
    if (count == 1 && first->atom == DW_OP_regx && first->number < REGISTER_COUNT)
        return (struct cfi_value){.base = first->number};
    if (count == 1 && first->atom == DW_OP_bregx && first->number < REGISTER_COUNT)
        return (struct cfi_value){
            .base = first->number, .offset = (int64_t)first->number2, .is_saved = is_saved};
    if (first->atom == DW_OP_call_frame_cfa &&
        (count == 1 || (count == 2 && first[1].atom == DW_OP_plus_uconst)))
        return (struct cfi_value){
            .base = CFI_BASE_CFA, .offset = count == 2 ? (int64_t)first[1].number : 0, .is_saved = is_saved};
    count = MIN(count, UINT16_MAX);
    return (struct cfi_value){.operations =
                                  must_have(mem_copy(operations, MAX(count, 1) * sizeof *operations)),
                              .operation_count = count,
                              .is_saved = is_saved};
}

enum column { COLUMN_UNDEFINED, COLUMN_SAME, COLUMN_ADDED };

static enum column add_column(struct cfi_rule *rule, Dwarf_Frame *row, int column, unsigned target)
{
    Dwarf_Op room[3], *operations;
    size_t count;
    if (dwarf_frame_register(row, column, room, &operations, &count) != 0)
        return COLUMN_UNDEFINED;
    if (!count)
        return operations ? COLUMN_UNDEFINED : COLUMN_SAME;
    struct cfi_value value = compact(operations, count, true);
    value.target = target;
    if (target == REGISTER_SP && !value.operations && value.base == CFI_BASE_CFA && !value.offset &&
        !value.is_saved)
        return COLUMN_SAME;
    rule->values[rule->count++] = value;
    return COLUMN_ADDED;
}

static struct cfi_rule *convert(Dwarf_Frame *row)
{
    Dwarf_Op *operations;
    size_t count;
    bool is_signal;
    int return_column = dwarf_frame_info(row, NULL, NULL, &is_signal);
    if (return_column < 0 || return_column >= REGISTER_COUNT ||
        dwarf_frame_cfa(row, &operations, &count) != 0 || !count)
        return NULL;
    struct cfi_rule *rule = cfi_rule_new();
    rule->is_signal = is_signal;
    rule->cfa = compact(operations, count, false);
    enum column return_address = add_column(rule, row, return_column, REGISTER_PC);
    if (return_address == COLUMN_SAME)
        rule->values[rule->count++] = (struct cfi_value){.target = REGISTER_PC, .base = return_column};
    rule->is_outermost = return_address == COLUMN_UNDEFINED;
    for (int column = 0; column < REGISTER_PC; column++)
        add_column(rule, row, column, column);
    return cfi_rule_shrink(rule);
}

struct cfi_rule *cfi_rule_read(Dwarf_CFI *cfi, uint64_t address)
{
    Dwarf_Frame *row;
    if (!cfi || dwarf_cfi_addrframe(cfi, address, &row) != 0)
        return NULL;
    struct cfi_rule *rule = convert(row);
    free(row);
    return rule;
}

/* libdw reads only ELF files, so the tables get the least that makes one. */
struct cfi_rule *cfi_rule_read_tables(const uint8_t *tables, size_t size, size_t header_size,
                                      uint64_t code_size, uint64_t offset)
{
    struct {
        Elf64_Ehdr file;
        Elf64_Phdr index;
    } front = {
        {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
         .e_type = ET_DYN,
         .e_machine = HOST_MACHINE,
         .e_version = EV_CURRENT,
         .e_phoff = sizeof front.file,
         .e_ehsize = sizeof front.file,
         .e_phentsize = sizeof front.index,
         .e_phnum = 1},
        {.p_type = PT_GNU_EH_FRAME,
         .p_offset = sizeof front + size - header_size,
         .p_vaddr = ehframe_offset(code_size) + size - header_size,
         .p_filesz = header_size},
    };
    struct bytes image = {0};
    must(vec_append(&image, &front, sizeof front));
    must(vec_append(&image, tables, size));
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory((char *)image.items, image.count);
    Dwarf_CFI *cfi = elf ? dwarf_getcfi_elf(elf) : NULL;
    struct cfi_rule *rule = cfi_rule_read(cfi, offset);
    dwarf_cfi_end(cfi);
    elf_end(elf);
    vec_free(&image);
    return rule;
}

static bool compute(const struct cfi_value *value, struct machine_frame *frame, uint64_t cfa, uint64_t *out)
{
    uint64_t result;
    if (!value->operations)
        result = (value->base == CFI_BASE_CFA ? cfa : frame->registers[value->base]) + value->offset;
    else if (!expression_evaluate(value->operations, value->operation_count, frame, cfa, &result))
        return false;
    if (value->is_saved)
        return frame_read(frame, result, out);
    *out = result;
    return true;
}

enum frame_step cfi_rule_apply(const struct cfi_rule *rule, struct machine_frame *frame)
{
    if (rule->is_outermost)
        return STEP_OUTERMOST;
    uint64_t cfa;
    if (!compute(&rule->cfa, frame, 0, &cfa) ||
        !compute(rule->values, frame, cfa, &frame->caller[REGISTER_PC]))
        return STEP_TRUNCATED;
    frame->caller[REGISTER_SP] = cfa;
    /* A register that cannot be read keeps its value: perf's copy lacks what an epilogue has popped. */
    for (const struct cfi_value *value = rule->values + 1; value < rule->values + rule->count; value++)
        compute(value, frame, cfa, &frame->caller[value->target]);
    return rule->is_signal ? STEP_RESUMED : STEP_CALLER;
}

bool cfi_rule_is_frameless(const struct cfi_rule *rule)
{
    int64_t pushed_by_call = rule->values->is_saved && HOST_MACHINE == EM_X86_64 ? sizeof(uint64_t) : 0;
    return !rule->cfa.operations && rule->cfa.base == REGISTER_SP && rule->cfa.offset == pushed_by_call;
}
