/* A handler returns to two instructions that call rt_sigreturn, with the interrupted registers above them. */
#include "cli/record/unwind/signal_frame.h"

#include <signal.h>
#include <string.h>
#include <ucontext.h>

#if defined(__x86_64__)
/* mov $__NR_rt_sigreturn, %rax; syscall */
static const uint8_t sigreturn_code[] = {0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05};

static size_t saved_at(unsigned number)
{
    static const uint8_t slots[REGISTER_COUNT] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                                  REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                                  REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    return offsetof(ucontext_t, uc_mcontext.gregs) + slots[number] * sizeof(greg_t);
}
#else
/* mov x8, #__NR_rt_sigreturn; svc #0 */
static const uint32_t sigreturn_code[] = {0xd2801168, 0xd4000001};

/* The context starts with the faulting address. */
static size_t saved_at(unsigned number)
{
    return sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext) + (1 + number) * sizeof(uint64_t);
}
#endif

struct cfi_rule *signal_frame_rule(struct code code)
{
    if (code.size < sizeof sigreturn_code || memcmp(code.bytes, sigreturn_code, sizeof sigreturn_code) != 0)
        return NULL;
    struct cfi_rule *rule = cfi_rule_new();
    rule->is_signal = true;
    rule->cfa.base = REGISTER_SP;
    for (unsigned number = REGISTER_COUNT; number-- > 0;)
        rule->values[rule->count++] = (struct cfi_value){
            .target = number, .base = REGISTER_SP, .offset = (int64_t)saved_at(number), .is_saved = true};
    return rule;
}
