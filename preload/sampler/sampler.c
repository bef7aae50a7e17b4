/* The built-in sampler's part in the life of the process, and the two messages that it sends. */
#include "sampler.h"

#include "os/filter.h"
#include "os/maps.h"
#include "os/sys.h"
#include "preload/engine/part.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <time.h>

/* An x86-64 epilogue's rules point at registers that it has already popped. */
enum { RED_ZONE = 128 };

/* Further below the thread's first frame, we are on a stack that the runtime made, whose top is unknown. */
enum { DEEPEST_OWN_STACK = 16 << 20, FOREIGN_STACK_COPY = 32 << 10 };

/* Reading the maps takes at most one part in this many of the time. */
enum { MAPS_BUDGET = 1000 };
#define MAPS_INTERVAL (150 * MILLISECOND)

static _Atomic bool started;
static _Atomic bool sampled; /* since the maps were last sent */
static _Atomic uint64_t maps_due;

static void copy_registers(uint64_t *out, const mcontext_t *context)
{
#if defined(__x86_64__)
    static const uint8_t by_dwarf_number[REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        out[i] = context->gregs[by_dwarf_number[i]];
#elif defined(__aarch64__)
    for (size_t i = 0; i < REGISTER_SP; i++)
        out[i] = context->regs[i];
    out[REGISTER_SP] = context->sp;
    out[REGISTER_PC] = context->pc;
#else
    (void)out, (void)context;
#endif
}

/* Whether the page at `address` can be read. The kernel fetches the set before it minds the bad verb. */
static bool is_readable(uint64_t address)
{
    return sys(SYS_rt_sigprocmask, -1, address, NULL, sizeof(uint64_t)) == -EINVAL;
}

static size_t copy_directly(uint64_t start, uint8_t *out, size_t size)
{
    uint64_t end = align_down(start, sys_page_size());
    while (end < start + size && end && is_readable(end))
        end += sys_page_size();
    size = end > start ? MIN(size, end - start) : 0;
    memcpy(out, (void *)start, size);
    return size;
}

/* safe_read() will not do: under a container's filter it works only on the worker. */
static void copy_stack(struct message *message)
{
    uint64_t start = message->registers[REGISTER_SP] - RED_ZONE, depth = thread_stack_top() - start;
    size_t size = depth > DEEPEST_OWN_STACK ? FOREIGN_STACK_COPY : MIN(depth, MESSAGE_CAPACITY);
    long copied = -EPERM;
    if (outbox->can_read_self && filter_allows(SYS_process_vm_readv)) {
        struct iovec local = {message->bytes, size}, remote = {(void *)start, size};
        copied = sys_raw(SYS_process_vm_readv, message->tid, (long)&local, 1, (long)&remote, 1, 0);
    }
    /* Memory past the end of a stack may be unmapped by another thread at any moment. */
    if (copied < 0 && size != depth)
        size = align_up(start + RED_ZONE, sys_page_size()) - start;
    message->stack_start = start;
    message->size = copied < 0 ? copy_directly(start, message->bytes, size) : (size_t)copied;
}

bool sampler_capture(const ucontext_t *context, unsigned overruns)
{
    uint64_t now = sys_now();
    if (now < outbox->from || now >= outbox->until)
        return now < outbox->until;
    if (overruns)
        outbox_count_drops(DROP_BLOCKED, overruns);

    struct outbox_ticket ticket;
    struct message *message = outbox_claim(&ticket, MESSAGE_SAMPLE, now);
    if (!message) {
        outbox_count_drops(DROP_FULL, 1);
        return true;
    }
    message->tid = sys(SYS_gettid);
    message->thread_name[0] = '\0';
    sys(SYS_prctl, PR_GET_NAME, message->thread_name);
    copy_registers(message->registers, &context->uc_mcontext);
    copy_stack(message);
    outbox_publish(ticket);

    /* The first maps go out at once, as the process may soon crash. */
    if (!atomic_exchange(&sampled, true) && !maps_due)
        engine_nudge();
    return true;
}

static void append_mapping(struct message *message, const struct mapping *mapping)
{
    size_t path_size = strlen(mapping->path) + 1;
    size_t size = align_up(sizeof(struct message_mapping) + path_size, 8);
    if (size > MESSAGE_CAPACITY - message->size)
        return;
    struct message_mapping *entry = (struct message_mapping *)(message->bytes + message->size);
    *entry = (struct message_mapping){mapping->range, mapping->offset, mapping->inode, size};
    memcpy(entry->path, mapping->path, path_size);
    message->size += size;
}

static bool send_maps(uint64_t now)
{
    struct maps maps = {0};
    struct outbox_ticket ticket;
    struct message *message = maps_read(&maps) ? NULL : outbox_claim(&ticket, MESSAGE_MAPS, now);
    /* Libraries go first: a JIT's own mappings can number more than fit. */
    for (int libraries = 1; message && libraries >= 0; libraries--)
        vec_each (mapping, &maps.mappings)
            if (mapping->prot & PROT_EXEC && (*mapping->path && !mapping->shared) == libraries)
                append_mapping(message, mapping);
    if (message)
        outbox_publish(ticket);
    maps_free(&maps);
    return message;
}

/* The recorder cannot read our maps itself: we may be gone by then, or in another pid namespace. */
static void sampler_poll(uint64_t now, bool last)
{
    if (!outbox || (now < maps_due && !last) || !atomic_exchange(&sampled, false))
        return;
    uint64_t before = sys_clock(CLOCK_THREAD_CPUTIME_ID);
    if (!send_maps(sys_now()))
        sampled = true;
    maps_due = now + MAX(MAPS_INTERVAL, (sys_clock(CLOCK_THREAD_CPUTIME_ID) - before) * MAPS_BUDGET);
}

bool sampler_start(void)
{
    if (started || atomic_exchange(&started, true))
        return outbox;
    const char *address = getenv(SAMPLE_RING_VARIABLE);
    if (!address || !outbox_attach(address))
        return false;
    outbox_begin_image(false);
    if (action_install())
        thread_adopt();
    else
        outbox = NULL;
    return outbox;
}

void sampler_before_filter(const struct filter *filter)
{
    if (!outbox || filter_would_allow(filter, SYS_rt_sigreturn))
        return;
    action_withdraw();
    outbox_count_drops(DROP_THREAD, 1);
}

static void sampler_load(void)
{
    sampler_start();
}

static void sampler_forked(void)
{
    if (!outbox)
        return;
    sampled = false;
    maps_due = 0;
    outbox_begin_image(true);
    timer_forked();
}

const struct part sampler_part = {.load = sampler_load, .poll = sampler_poll, .forked = sampler_forked};
