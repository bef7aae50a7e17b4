/* Raw system calls, and the few wrappers that many callers share. */
#include "os/sys.h"

#include "os/filter.h"
#include "os/next.h"

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#if defined(__x86_64__)
long sys_raw(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}
#elif defined(__aarch64__)
long sys_raw(long number, long a, long b, long c, long d, long e, long f)
{
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return x0;
}
#else
DECLARE_NEXT(syscall);

long sys_raw(long number, long a, long b, long c, long d, long e, long f)
{
    int saved = errno;
    long result = NEXT(syscall)(number, a, b, c, d, e, f);
    if (result == -1)
        result = -errno;
    errno = saved;
    return result;
}
#endif

long sys_call(long number, long a, long b, long c, long d, long e, long f)
{
    long refusal = filter_refuses(number, (long[]){a, b, c, d, e, f});
    if (!refusal && sys_fault)
        refusal = sys_fault(number);
    return refusal ? refusal : sys_raw(number, a, b, c, d, e, f);
}

uint64_t sys_place(size_t size)
{
    /* The kernel fills the address space downwards from the libraries. This far below them it seldom
     * gets, and a sanitized host still counts the addresses as its own. */
    const uint64_t distance = UINT64_C(256) << 30, span = UINT64_C(64) << 30;
    static _Atomic uint64_t used;
    uint64_t library = (uintptr_t)&used;
    if (library <= distance)
        return 0;
    uint64_t offset = atomic_fetch_add(&used, align_up(size, SYS_PLACE_ALIGNMENT)) % span;
    return align_down(library - distance, SYS_PLACE_ALIGNMENT) + offset;
}

void *sys_map(size_t size)
{
    long result = sys(SYS_mmap, sys_place(size), size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return result < 0 ? NULL : (void *)result;
}

void *sys_map_once(void *_Atomic *slot, size_t size)
{
    void *winner = *slot, *memory = winner ? NULL : sys_map(size);
    if (!memory || atomic_compare_exchange_strong(slot, &winner, memory))
        return memory ?: winner;
    sys_unmap(memory, size);
    return winner;
}

void sys_unmap(void *memory, size_t size)
{
    sys(SYS_munmap, memory, size);
}

static uint64_t nanoseconds(struct timespec time)
{
    return time.tv_sec * SECOND + time.tv_nsec;
}

static _Atomic int64_t clock_shift;

void sys_shift_clock(int64_t shift)
{
    clock_shift = shift;
}

uint64_t sys_now(void)
{
    /* libc reads the clock in the vDSO, without a system call. */
    struct timespec time = {0};
    clock_gettime(CLOCK_MONOTONIC, &time);
    return nanoseconds(time) + clock_shift;
}

uint64_t sys_clock(int clock)
{
    struct timespec time = {0};
    return sys(SYS_clock_gettime, clock, &time) ? 0 : nanoseconds(time);
}

int sys_pid(void)
{
    static atomic_int known;
    int pid = (int)sys(SYS_getpid);
    if (pid > 0)
        known = pid;
    return pid > 0 ? pid : known;
}

size_t sys_page_size(void)
{
    return (size_t)getpagesize();
}

uint64_t sys_limit(int resource)
{
    uint64_t limit[2] = {UINT64_MAX, UINT64_MAX};
    sys(SYS_prlimit64, 0, resource, NULL, limit);
    return limit[0];
}

static bool wait_on(int operation, const _Atomic uint32_t *word, uint32_t expected, uint64_t deadline)
{
    uint64_t now = deadline == NEVER ? 0 : sys_now();
    if (now >= deadline)
        return false;
    struct timespec time = {(time_t)((deadline - now) / SECOND), (long)((deadline - now) % SECOND)};
    long result = sys(SYS_futex, word, operation, expected, deadline == NEVER ? NULL : &time);
    return result == 0 || result == -EAGAIN || result == -EINTR;
}

bool sys_wait(const _Atomic uint32_t *word, uint32_t expected, uint64_t deadline)
{
    return wait_on(FUTEX_WAIT_PRIVATE, word, expected, deadline);
}

bool sys_wait_shared(const _Atomic uint32_t *word, uint32_t expected, uint64_t deadline)
{
    return wait_on(FUTEX_WAIT, word, expected, deadline);
}

void sys_wake_shared(const _Atomic uint32_t *word)
{
    sys(SYS_futex, word, FUTEX_WAKE, INT32_MAX);
}

void sys_wake(const _Atomic uint32_t *word)
{
    sys(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT32_MAX);
}

/* No mask that sys_block_signals returns can look like this, since SIGKILL cannot be blocked. */
#define MASK_UNCHANGED UINT64_MAX

uint64_t sys_block_signals(void)
{
    /* libc keeps the signals from 32 up to SIGRTMIN for itself: setuid waits for every thread's answer. */
    uint64_t reserved = ((UINT64_C(1) << (SIGRTMIN - 32)) - 1) << 31, all = ~reserved, old = 0;
    return sys(SYS_rt_sigprocmask, SIG_BLOCK, &all, &old, sizeof all) ? MASK_UNCHANGED : old;
}

void sys_restore_signals(uint64_t mask)
{
    /* Unchecked: the same call has just been allowed, and the host must get its signals back. */
    if (mask != MASK_UNCHANGED)
        sys_raw(SYS_rt_sigprocmask, SIG_SETMASK, (long)&mask, 0, sizeof mask, 0, 0);
}
