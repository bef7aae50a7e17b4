/* The instructions that the kernel accepts in a seccomp filter. Jumps only go forward, so it ends. */
#include "os/bpf.h"

#include <string.h>

struct machine {
    uint32_t a, x, memory[BPF_MEMWORDS];
};

static bool load(const struct machine *machine, struct sock_filter step, const struct seccomp_data *call,
                 uint32_t *out)
{
    if (BPF_MODE(step.code) == BPF_ABS && step.k <= sizeof *call - sizeof *out)
        memcpy(out, (const char *)call + step.k, sizeof *out);
    else if (BPF_MODE(step.code) == BPF_MEM && step.k < BPF_MEMWORDS)
        *out = machine->memory[step.k];
    else if (BPF_MODE(step.code) == BPF_IMM)
        *out = step.k;
    else if (BPF_MODE(step.code) == BPF_LEN)
        *out = sizeof *call;
    else
        return false;
    return true;
}

static bool compute(uint32_t *a, unsigned operation, uint32_t operand)
{
    /* clang-format off */
    switch (operation) {
    case BPF_ADD: *a += operand; return true;
    case BPF_SUB: *a -= operand; return true;
    case BPF_MUL: *a *= operand; return true;
    case BPF_DIV: *a = operand ? *a / operand : 0; return operand != 0;
    case BPF_AND: *a &= operand; return true;
    case BPF_OR:  *a |= operand; return true;
    case BPF_XOR: *a ^= operand; return true;
    case BPF_LSH: *a <<= operand & 31; return true;
    case BPF_RSH: *a >>= operand & 31; return true;
    case BPF_NEG: *a = -*a; return true;
    default:      return false;
    }
    /* clang-format on */
}

static uint32_t jump_distance(uint32_t a, struct sock_filter step, uint32_t operand)
{
    unsigned test = BPF_OP(step.code);
    if (test == BPF_JA)
        return step.k;
    bool taken = test == BPF_JEQ   ? a == operand
                 : test == BPF_JGT ? a > operand
                 : test == BPF_JGE ? a >= operand
                                   : (a & operand) != 0;
    return taken ? step.jt : step.jf;
}

uint32_t bpf_run(const struct sock_filter *program, size_t length, const struct seccomp_data *call)
{
    struct machine machine = {0};
    bool valid = true;
    for (uint64_t at = 0; valid && at < length; at++) {
        struct sock_filter step = program[at];
        uint32_t operand = BPF_SRC(step.code) == BPF_X ? machine.x : step.k;
        switch (BPF_CLASS(step.code)) {
        case BPF_LD:
            valid = load(&machine, step, call, &machine.a);
            break;
        case BPF_LDX:
            valid = load(&machine, step, call, &machine.x);
            break;
        case BPF_ST:
        case BPF_STX:
            valid = step.k < BPF_MEMWORDS;
            if (valid)
                machine.memory[step.k] = BPF_CLASS(step.code) == BPF_ST ? machine.a : machine.x;
            break;
        case BPF_ALU:
            valid = compute(&machine.a, BPF_OP(step.code), operand);
            break;
        case BPF_JMP:
            at += jump_distance(machine.a, step, operand);
            break;
        case BPF_RET:
            return BPF_RVAL(step.code) == BPF_A ? machine.a : step.k;
        default:
            if (BPF_MISCOP(step.code) == BPF_TAX)
                machine.x = machine.a;
            else
                machine.a = machine.x;
        }
    }
    return SECCOMP_RET_KILL;
}
