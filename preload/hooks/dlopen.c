/* The hook on dlopen. The loader finds $ORIGIN and RUNPATH by the return address, so the hook has to end
 * in a jump, which only assembly can promise. musl has no RTLD_DEEPBIND, and needs no hook. */
#include "os/next.h"
#include "preload/engine/life.h"
#include "preload/engine/part.h"
#include "preload/engine/post.h"
#include "preload/engine/worker.h"
#include "preload/hooks/rebind.h"
#include "preload/walk/walk.h"

#include <dlfcn.h>

#if defined(RTLD_DEEPBIND) && (defined(__x86_64__) || defined(__aarch64__))

DECLARE_NEXT(dlopen);

/* Returns where to jump. */
__attribute__((used)) void *dlopen_notice(const char *file, int mode)
{
    if (file && (mode & RTLD_DEEPBIND) && !(mode & RTLD_NOLOAD) && !engine_owns_thread() && life_wake()) {
        uint64_t loads = rebind_count_loads();
        post(&(struct event){.kind = EVENT_DEEP_BIND, .size = sizeof loads}, &loads);
        worker_wake();
    }
    engine_safe_moment();
    walk_expect_library();
    return (void *)NEXT(dlopen);
}

#ifdef __x86_64__
__asm__(".pushsection .text; .globl dlopen; .type dlopen, @function\n"
        "dlopen: .cfi_startproc; endbr64\n"
        "  push %rdi; push %rsi; push %rsi; .cfi_adjust_cfa_offset 24\n"
        "  call dlopen_notice\n"
        "  pop %rsi; pop %rsi; pop %rdi; .cfi_adjust_cfa_offset -24\n"
        "  jmp *%rax; .cfi_endproc; .size dlopen, . - dlopen; .popsection");
#else
__asm__(".pushsection .text; .balign 4; .globl dlopen; .type dlopen, %function\n"
        "dlopen: .cfi_startproc; hint 34\n" /* bti c */
        "  stp x29, x30, [sp, -32]!; .cfi_adjust_cfa_offset 32; .cfi_offset x30, -24\n"
        "  stp x0, x1, [sp, 16]\n"
        "  bl dlopen_notice; mov x16, x0\n"
        "  ldp x0, x1, [sp, 16]\n"
        "  ldp x29, x30, [sp], 32; .cfi_adjust_cfa_offset -32; .cfi_restore x30\n"
        "  br x16; .cfi_endproc; .size dlopen, . - dlopen; .popsection");
#endif

#endif
