/* The little that depends on how a machine lays out its stack. */
#include "os/stack.h"

#include "os/safe_read.h"
#include "os/sys.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

bool stack_map(struct stack *stack, size_t size)
{
    size_t guard = sys_page_size();
    char *memory = sys_map(guard + size);
    if (!memory)
        return false;
    sys(SYS_mprotect, memory, guard, PROT_NONE);
    *stack = (struct stack){memory + guard, size};
    return true;
}

void stack_switch(void (*function)(void), void *top);

#if defined(__SANITIZE_THREAD__) || !(defined(__x86_64__) || defined(__aarch64__))
void stack_switch(void (*function)(void), void *top)
{
    (void)top;
    function();
}
#elif defined(__x86_64__)
__asm__(".pushsection .text; .globl stack_switch; .hidden stack_switch; .type stack_switch, @function\n"
        "stack_switch: .cfi_startproc\n"
        "  push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
        "  mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
        "  mov %rsi, %rsp; call *%rdi\n"
        "  leave; .cfi_def_cfa %rsp, 8\n"
        "  ret; .cfi_endproc; .size stack_switch, . - stack_switch; .popsection");
#else
__asm__(".pushsection .text; .balign 4; .globl stack_switch; .hidden stack_switch\n"
        ".type stack_switch, %function\n"
        "stack_switch: .cfi_startproc\n"
        "  stp x29, x30, [sp, -16]!; mov x29, sp\n"
        "  .cfi_def_cfa x29, 16; .cfi_offset x29, -16; .cfi_offset x30, -8\n"
        "  mov sp, x1; blr x0\n"
        "  mov sp, x29; ldp x29, x30, [sp], 16\n"
        "  ret; .cfi_endproc; .size stack_switch, . - stack_switch; .popsection");
#endif

void stack_call(const struct stack *stack, void (*function)(void))
{
    stack_switch(function, stack->base + stack->size);
}

#if defined(__x86_64__)
enum { FRAME_SIZE = offsetof(ucontext_t, uc_sigmask) };

/* The kernel's frame has the user code segment, and a pointer to the floating-point state above it. */
__attribute__((no_sanitize("thread", "address"))) static bool is_signal_frame(uintptr_t at)
{
    enum { USER_CODE_SEGMENT = 0x33, NEARBY = 1024 };
    const ucontext_t *context = (const ucontext_t *)at;
    return (context->uc_mcontext.gregs[REG_CSGSFS] & 0xffff) == USER_CODE_SEGMENT && !context->uc_link &&
           (uintptr_t)context->uc_mcontext.fpregs - at < NEARBY;
}
#else
enum { FRAME_SIZE = sizeof(uint64_t) };

/* AArch64's frame has a record of the floating-point state, which starts with a magic word and its size. */
static bool is_signal_frame(uintptr_t at)
{
    return *(const uint64_t *)at == (UINT64_C(0x210) << 32 | 0x46508001);
}
#endif

bool stack_in_signal_handler(void)
{
    enum { DEPTH = 64 << 10, PAGE = 4096, FRAME_ALIGNMENT = 16 };
    stack_t alternate = {0};
    if (sys(SYS_sigaltstack, NULL, &alternate) == 0 && (alternate.ss_flags & SS_ONSTACK))
        return true;
    /* Signal masks prove nothing either way, so look for the kernel's frame among our callers'. */
    uintptr_t start = align_up((uintptr_t)__builtin_frame_address(0), FRAME_ALIGNMENT),
              end = align_up(start, PAGE);
    uintptr_t descriptor = (uintptr_t)pthread_self(); /* it lies just above a thread's stack */
    while (end - start < DEPTH && !(start < descriptor && descriptor <= end) && !safe_read_probe(end))
        end += PAGE;
    for (uintptr_t at = start; at + FRAME_SIZE <= end; at += FRAME_ALIGNMENT)
        if (is_signal_frame(at))
            return true;
    return false;
}
