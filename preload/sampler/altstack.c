/* A signal stack of ours for each thread that samples itself. Runtimes run code on stacks far too small for a
 * signal's frame, and a host may free its own signal stack without telling the kernel. So the kernel knows
 * the host's only while a handler of the host's runs on it. */
#include "sampler.h"

#include "os/stack.h"
#include "os/sys.h"

#include <stdatomic.h>
#include <sys/auxv.h>

#ifndef AT_MINSIGSTKSZ
#define AT_MINSIGSTKSZ 51
#endif

enum {
    /* Roomy, since a host's SA_ONSTACK handler now runs here rather than on the thread's stack. */
    HALF_SIZE = 256 * 1024,
    ALTSTACK_SIZE = 2 * HALF_SIZE,
    /* The kernel's frame with AVX-512 or 512-bit SVE, for kernels that do not tell. */
    USUAL_FRAME_SIZE = 5 * 1024,
    HANDLER_SIZE = 1536,
    SPARE_STACKS = 8,
};

struct handler_call {
    signal_handler *handler;
    int signal;
    siginfo_t *info;
    ucontext_t *context;
    uint64_t mask;
};

static THREAD_LOCAL void *own;
/* The kernel has one half. The other may hold the frame of a handler that has left it, and may yet return. */
static THREAD_LOCAL bool uses_upper_half;
static THREAD_LOCAL bool handler_is_out;
/* What the host asked for. */
static THREAD_LOCAL stack_t hosts;
/* Set while all signals are blocked. */
static THREAD_LOCAL const struct handler_call *pending_call;
/* Of threads that have ended: mapping a stack costs more than a short thread does. */
static void *_Atomic spares[SPARE_STACKS];

void *altstack_map(void)
{
    for (size_t i = 0; i < SPARE_STACKS; i++) {
        void *spare = atomic_exchange(&spares[i], NULL);
        if (spare)
            return spare;
    }
    struct stack stack;
    return stack_map(&stack, ALTSTACK_SIZE) ? stack.base : NULL;
}

void altstack_unmap(void *memory)
{
    for (size_t i = 0; i < SPARE_STACKS; i++)
        if (atomic_compare_exchange_strong(&spares[i], &(void *){NULL}, memory))
            return;
    sys_unmap((uint8_t *)memory - sys_page_size(), sys_page_size() + ALTSTACK_SIZE);
}

static stack_t ours(void)
{
    return (stack_t){.ss_sp = (char *)own + (uses_upper_half ? HALF_SIZE : 0), .ss_size = HALF_SIZE};
}

static bool holds(stack_t stack, const void *address)
{
    return (uintptr_t)address - (uintptr_t)stack.ss_sp < stack.ss_size;
}

static bool is_on_ours(const void *address)
{
    return own && holds((stack_t){.ss_sp = own, .ss_size = ALTSTACK_SIZE}, address);
}

static void install_ours(void)
{
    stack_t stack = ours();
    sys(SYS_sigaltstack, &stack, NULL);
}

/* A stack with other flags is for handlers that switch contexts, whose frames must stay where they are. */
static bool can_be_hidden(stack_t stack)
{
    return stack.ss_flags == 0 || stack.ss_flags & SS_DISABLE;
}

static size_t adequate_size(void)
{
    static size_t adequate;
    if (!adequate)
        adequate = MAX(getauxval(AT_MINSIGSTKSZ), USUAL_FRAME_SIZE) + HANDLER_SIZE;
    return adequate;
}

bool altstack_is_ours(void)
{
    return own;
}

void altstack_begin(void *memory, ucontext_t *context)
{
    own = memory;
    hosts = (stack_t){.ss_flags = SS_DISABLE};
    sys(SYS_sigaltstack, NULL, &hosts);
    hosts.ss_flags &= ~SS_ONSTACK;
    if (!context && can_be_hidden(hosts))
        install_ours();
    else if (context && hosts.ss_flags & SS_DISABLE)
        context->uc_stack = ours();
}

void altstack_end(void)
{
    stack_t current;
    void *memory = own;
    bool is_known = memory && !sys(SYS_sigaltstack, NULL, &current),
         is_installed = is_known && is_on_ours(current.ss_sp);
    own = NULL;
    /* A thread that ends while it stands on the stack keeps it. */
    if (is_known && (!is_installed || !sys(SYS_sigaltstack, &hosts, NULL)))
        altstack_unmap(memory);
}

int altstack_change(int (*next)(const stack_t *, stack_t *), const stack_t *wanted, stack_t *old)
{
    if (!own)
        return next(wanted, old);
    /* The kernel judges the request, and no signal comes while it has the host's stack. */
    uint64_t mask = sys_block_signals();
    stack_t was, hidden = hosts;
    int result = next(wanted, &was);
    if (!result && wanted && !sys(SYS_sigaltstack, NULL, &hosts) && can_be_hidden(hosts))
        install_ours();
    sys_restore_signals(mask);
    if (result || !old)
        return result;
    if (is_on_ours(was.ss_sp) && hidden.ss_size)
        hidden.ss_flags = was.ss_flags;
    *old = is_on_ours(was.ss_sp) ? hidden : was;
    return 0;
}

static void call_on_hosts_stack(void)
{
    struct handler_call call = *pending_call;
    sys(SYS_sigaltstack, &hosts, NULL);
    sys_restore_signals(call.mask);
    call.handler(call.signal, call.info, call.context);
}

static void move_handler(struct handler_call call)
{
    call.mask = sys_block_signals();
    uintptr_t top = align_down((uintptr_t)hosts.ss_sp + hosts.ss_size, 16);
    pending_call = &call;
    uses_upper_half = !uses_upper_half;
    call.context->uc_stack = hosts;
    stack_call(&(struct stack){hosts.ss_sp, top - (uintptr_t)hosts.ss_sp}, call_on_hosts_stack);
    pending_call = NULL;
    /* The return from the signal installs it. */
    call.context->uc_stack = ours();
}

void altstack_run_handler(signal_handler *handler, int signal, siginfo_t *info, ucontext_t *context)
{
    bool was_out = handler_is_out;
    handler_is_out = own;
    if (is_on_ours(__builtin_frame_address(0)) && is_on_ours(context) && !hosts.ss_flags &&
        hosts.ss_size >= adequate_size())
        move_handler((struct handler_call){handler, signal, info, context, 0});
    else
        handler(signal, info, context);
    handler_is_out = was_out;
}

bool altstack_handler_leaves(void)
{
    if (!handler_is_out)
        return false;
    const char *here = __builtin_frame_address(0);
    stack_t current;
    if (sys(SYS_sigaltstack, NULL, &current))
        return false;
    if (current.ss_flags & SS_ONSTACK)
        return (size_t)(here - (char *)current.ss_sp) >= adequate_size();
    if (!hosts.ss_flags && current.ss_sp == hosts.ss_sp)
        install_ours();
    handler_is_out = false;
    return true;
}

/* A handler of the host's that leaves by longjmp leaves the kernel with the host's stack. We put ours back
 * from here, since the kernel refuses to change the one that the thread stands on. */
static void call_on_our_stack(void)
{
    struct handler_call call = *pending_call;
    if (!hosts.ss_flags && call.context->uc_stack.ss_sp == hosts.ss_sp &&
        !holds(hosts, (const void *)capture_stack_pointer(call.context))) {
        install_ours();
        call.context->uc_stack = ours();
    }
    call.handler(call.signal, call.info, call.context);
}

void altstack_run_ours(signal_handler *handler, int signal, siginfo_t *info, ucontext_t *context)
{
    if (!own || is_on_ours(context)) {
        handler(signal, info, context);
        return;
    }
    struct handler_call call = {handler, signal, info, context, sys_block_signals()};
    pending_call = &call;
    stack_call(&(struct stack){ours().ss_sp, HALF_SIZE}, call_on_our_stack);
    pending_call = NULL;
}
