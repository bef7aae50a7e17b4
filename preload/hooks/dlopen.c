/* The hooks on dlopen and dlclose. The loader finds $ORIGIN and RUNPATH by the return address, so the first
 * has to end in a jump, which only assembly can promise. */
#include "os/next.h"
#include "os/sys.h"
#include "preload/engine/life.h"
#include "preload/engine/part.h"
#include "preload/engine/post.h"
#include "preload/engine/recorder.h"
#include "preload/hooks/rebind.h"
#include "preload/walk/walk.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <string.h>

DECLARE_NEXT(dlclose);

/* The recorder gets hold of a library before it can be deleted, and takes its samples before it is gone. */
static void tell_recorder(enum event_kind kind, const char *file)
{
    size_t size = strnlen(file, PATH_MAX);
    if (recorder_home() == HOME_RECORDER && life_wake())
        post_and_wait(&(struct event){.kind = kind, .stamp = sys_now(), .size = size}, file, POST_TIMEOUT);
}

HOOK int dlclose(void *library)
{
    tell_recorder(EVENT_UNLOADING, "");
    return NEXT(dlclose) ? NEXT(dlclose)(library) : -1;
}

#if defined(__x86_64__) || defined(__aarch64__)
DECLARE_NEXT(dlopen);

#ifndef RTLD_DEEPBIND
#define RTLD_DEEPBIND 0 /* musl has none */
#endif

static void *load_and_rebind(const char *file, int mode)
{
    void *library = NEXT(dlopen)(file, mode);
    int saved = errno;
    rebind_now();
    if (library)
        life_find_unhooked_code();
    errno = saved;
    return library;
}

/* Returns where to jump. */
__attribute__((used)) void *dlopen_notice(const char *file, int mode)
{
    bool loads = file && !(mode & RTLD_NOLOAD) && !engine_owns_thread();
    bool binds_deep = loads && (mode & RTLD_DEEPBIND);
    /* For such a path it does not matter who calls. */
    bool is_direct = binds_deep && strchr(file, '/') && !strchr(file, '$');
    if (loads)
        tell_recorder(EVENT_LOADING, file);
    if (binds_deep)
        rebind_expect();
    if (binds_deep && !is_direct && life_code_is_told())
        ring_wake(post_ring);
    engine_safe_moment();
    walk_expect_library();
    return is_direct ? (void *)load_and_rebind : (void *)NEXT(dlopen);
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
