/* What a thread sends of itself in the handler: its registers, a walker's frames and its stack. */
#include "sampler.h"

#include "os/filter.h"
#include "os/sys.h"
#include "preload/walk/walk.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/uio.h>

/* An x86-64 epilogue's rules point at registers that it has already popped. */
enum { RED_ZONE = 128 };

/* Further below the thread's first frame, we are on a stack that the runtime made, whose top is unknown. */
enum { DEEPEST_OWN_STACK = 16 << 20, FOREIGN_STACK_COPY = 32 << 10 };

/* Up to here, a probe of each page costs less than the kernel's copy, whose code is never in the cache. */
enum { SHALLOW_STACK = 32 << 10 };

/* Code that moves its stack pointer away keeps the old one in a register, or in one of the first words there.
 */
enum { OTHER_STACK_COPY = 64 << 10, SEARCHED_WORDS = 32 };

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
static size_t copy_stack(uint32_t tid, uint64_t start, uint8_t *out, size_t room)
{
    uint64_t depth = thread_stack_top() - start;
    size_t size = MIN(depth > DEEPEST_OWN_STACK ? FOREIGN_STACK_COPY : depth, room);
    long copied = -EPERM;
    if (depth > SHALLOW_STACK && outbox_may_read_self() && filter_allows(SYS_process_vm_readv)) {
        struct iovec local = {out, size}, remote = {(void *)start, size};
        copied = sys_raw(SYS_process_vm_readv, tid, (long)&local, 1, (long)&remote, 1, 0);
    }
    if (copied >= 0)
        return copied;
    /* Memory past the end of a stack may be unmapped by another thread at any moment. */
    if (depth > DEEPEST_OWN_STACK)
        size = MIN(size, align_up(start + RED_ZONE, sys_page_size()) - start);
    return copy_directly(start, out, size);
}

/* The part of the thread's own stack that is in use, if the stack pointer is elsewhere and something tells.
 */
static struct range find_left_stack(const uint64_t *registers)
{
    uint64_t top = thread_stack_top(), words[REGISTER_COUNT + SEARCHED_WORDS] = {0};
    struct range used = {top, top};
    if (top - registers[REGISTER_SP] <= DEEPEST_OWN_STACK)
        return used;
    memcpy(words, registers, REGISTER_COUNT * sizeof *words);
    copy_directly(registers[REGISTER_SP], (uint8_t *)(words + REGISTER_COUNT),
                  SEARCHED_WORDS * sizeof *words);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (top - words[i] < OTHER_STACK_COPY - RED_ZONE)
            used.start = MIN(used.start, words[i] - RED_ZONE);
    return used;
}

void capture_sample(const ucontext_t *context, uint32_t tid, uint64_t now, uint64_t weight)
{
    struct outbox_ticket ticket;
    struct message *message = outbox_reserve(&ticket, MESSAGE_SAMPLE, now);
    if (!message) {
        outbox_count_drops(DROP_FULL, 1);
        return;
    }
    message->weight = weight;
    message->tid = tid == outbox_own_pid() ? message->image.pid : tid;
    message->thread_name[0] = '\0';
    if (!outbox->perf_period || !outbox_shares_pids())
        sys(SYS_prctl, PR_GET_NAME, message->thread_name);
    copy_registers(message->registers, &context->uc_mcontext);

    int host_errno = errno;
    struct other_stack other = {0};
    size_t walked = walk_sample((int)tid, message->registers, thread_stack_top(), message->bytes,
                                SAMPLE_WALK_SIZE, &other);
    errno = host_errno;
    size_t used = align_up(walked, sizeof(uint64_t));
    if (!other.range.end)
        other.range = find_left_stack(message->registers);
    size_t other_room = MIN(range_size(other.range), OTHER_STACK_COPY);
    size_t other_size =
        other_room ? copy_stack(tid, other.range.start, message->bytes + used, other_room) : 0;
    message->other = (struct other_stack){{other.range.start, other.range.start + other_size}, other.pointer};
    used += other_size;
    uint64_t start = message->registers[REGISTER_SP] - RED_ZONE;
    message->walked = walked;
    message->stack_start = start;
    message->size = used + copy_stack(tid, start, message->bytes + used, MESSAGE_CAPACITY - used);
    message->has_stack_top = start + message->size - used == thread_stack_top();
    outbox_publish(ticket);
    sampler_note_sample();
}

uint64_t capture_stack_pointer(const ucontext_t *context)
{
    uint64_t registers[REGISTER_COUNT] = {0};
    copy_registers(registers, &context->uc_mcontext);
    return registers[REGISTER_SP];
}
