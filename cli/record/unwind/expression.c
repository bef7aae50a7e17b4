/* A stack machine without branches. libdw has decoded the operands. */
#include "cli/record/unwind/expression.h"

#include <dwarf.h>

enum { MOST_OPERANDS = 16 };

struct operands {
    uint64_t values[MOST_OPERANDS];
    size_t count;
};

static bool push(struct operands *operands, uint64_t value)
{
    if (operands->count == MOST_OPERANDS)
        return false;
    operands->values[operands->count++] = value;
    return true;
}

static bool pop(struct operands *operands, uint64_t *value)
{
    if (!operands->count)
        return false;
    *value = operands->values[--operands->count];
    return true;
}

static bool push_register(struct operands *operands, const struct machine_frame *frame, uint64_t number,
                          uint64_t offset)
{
    return number < REGISTER_COUNT && push(operands, frame->registers[number] + offset);
}

static bool combine(struct operands *operands, uint8_t atom)
{
    uint64_t a, b;
    if (!pop(operands, &b) || !pop(operands, &a))
        return false;
    switch (atom) {
    case DW_OP_plus:
        return push(operands, a + b);
    case DW_OP_minus:
        return push(operands, a - b);
    case DW_OP_mul:
        return push(operands, a * b);
    case DW_OP_and:
        return push(operands, a & b);
    case DW_OP_or:
        return push(operands, a | b);
    case DW_OP_shl:
        return push(operands, b < 64 ? a << b : 0);
    case DW_OP_shr:
        return push(operands, b < 64 ? a >> b : 0);
    case DW_OP_ge:
        return push(operands, (int64_t)a >= (int64_t)b);
    default:
        return false;
    }
}

static bool execute(const Dwarf_Op *operation, struct operands *operands, struct machine_frame *frame,
                    uint64_t cfa)
{
    uint64_t top;
    switch (operation->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return push(operands, operation->atom - DW_OP_lit0);
    case DW_OP_const1u ... DW_OP_consts:
        return push(operands, operation->number);
    case DW_OP_breg0 ... DW_OP_breg31:
        return push_register(operands, frame, operation->atom - DW_OP_breg0, operation->number);
    case DW_OP_bregx:
        return push_register(operands, frame, operation->number, operation->number2);
    case DW_OP_call_frame_cfa:
        return push(operands, cfa);
    case DW_OP_plus_uconst:
        return pop(operands, &top) && push(operands, top + operation->number);
    case DW_OP_deref:
        return pop(operands, &top) && frame_read(frame, top, &top) && push(operands, top);
    case DW_OP_dup:
        return pop(operands, &top) && push(operands, top) && push(operands, top);
    case DW_OP_drop:
        return pop(operands, &top);
    default:
        return combine(operands, operation->atom);
    }
}

bool expression_evaluate(const Dwarf_Op *operations, size_t count, struct machine_frame *frame, uint64_t cfa,
                         uint64_t *result)
{
    struct operands operands = {0};
    for (size_t i = 0; i < count; i++)
        if (!execute(&operations[i], &operands, frame, cfa))
            return false;
    return pop(&operands, result);
}
