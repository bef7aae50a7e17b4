/* A signal stack for each thread that has no adequate one, and the hook that hides it from the host.
 * Runtimes run code on stacks far too small for a signal's frame. */
#include "sampler.h"

#include "os/sys.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#ifndef AT_MINSIGSTKSZ
#define AT_MINSIGSTKSZ 51
#endif

enum {
    /* Roomy, since a host's SA_ONSTACK handler now runs here rather than on the thread's stack. */
    ALTSTACK_SIZE = 256 * 1024,
    /* The kernel's frame with AVX-512 or 512-bit SVE, for kernels that do not tell. */
    USUAL_FRAME_SIZE = 5 * 1024,
    HANDLER_SIZE = 1536,
    KERNEL_MINIMUM = 2048,
};

static THREAD_LOCAL void *own;
/* What the host asked for, while ours is in its place. */
static THREAD_LOCAL stack_t replaced;
static size_t adequate_size;

DECLARE_NEXT(sigaltstack);

void *altstack_map(void)
{
    uint8_t *memory = sys_map(sys_page_size() + ALTSTACK_SIZE);
    if (!memory)
        return NULL;
    sys(SYS_mprotect, memory, sys_page_size(), PROT_NONE);
    return memory + sys_page_size();
}

void altstack_unmap(void *memory)
{
    sys_unmap((uint8_t *)memory - sys_page_size(), sys_page_size() + ALTSTACK_SIZE);
}

static bool is_adequate(const stack_t *stack)
{
    return !(stack->ss_flags & SS_DISABLE) && stack->ss_size >= adequate_size;
}

void altstack_begin(void *memory)
{
    if (!adequate_size)
        adequate_size = MAX(getauxval(AT_MINSIGSTKSZ), USUAL_FRAME_SIZE) + HANDLER_SIZE;
    own = memory;
    replaced = (stack_t){.ss_flags = SS_DISABLE};
    sys(SYS_sigaltstack, NULL, &replaced);
    if (!is_adequate(&replaced))
        sys(SYS_sigaltstack, (&(stack_t){.ss_sp = own, .ss_size = ALTSTACK_SIZE}), NULL);
}

void altstack_end(void)
{
    stack_t current;
    void *memory = own;
    own = NULL;
    /* A thread that ends while it stands on the stack keeps it. */
    if (memory && !sys(SYS_sigaltstack, NULL, &current) &&
        (current.ss_sp != memory || !sys(SYS_sigaltstack, &replaced, NULL)))
        altstack_unmap(memory);
}

HOOK int sigaltstack(const stack_t *wanted, stack_t *old)
{
    if (!own)
        return NEXT(sigaltstack)(wanted, old);

    stack_t ours = {.ss_sp = own, .ss_size = ALTSTACK_SIZE}, was, hidden = replaced;
    bool disable = wanted && wanted->ss_flags == SS_DISABLE;
    bool replace =
        disable || (wanted && !wanted->ss_flags && wanted->ss_size >= KERNEL_MINIMUM && !is_adequate(wanted));
    if (NEXT(sigaltstack)(replace ? &ours : wanted, &was))
        return -1;
    if (replace)
        replaced = disable ? (stack_t){.ss_flags = SS_DISABLE} : *wanted;
    if (was.ss_sp == own && hidden.ss_size)
        hidden.ss_flags = was.ss_flags;
    if (old)
        *old = was.ss_sp == own ? hidden : was;
    return 0;
}
