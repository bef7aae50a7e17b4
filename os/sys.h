/* The one way to the kernel. It is raw, so it enters no other interposer, leaves errno alone and is no
 * cancellation point. A call that the host's seccomp filter would not allow is not made. */
#pragma once

#include "basics.h"

#include <sys/syscall.h>

/* Returns the result, or a negative errno value. Retries after EINTR are the caller's. */
long sys_call(long number, long a, long b, long c, long d, long e, long f);

/* sys(SYS_close, fd): casts the arguments and fills up with zeros. */
#define sys(...) SYS_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYS_PADDED(number, a, b, c, d, e, f, ...)                                                            \
    sys_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/* Makes a call on the host's behalf, with no check. */
long sys_raw(long number, long a, long b, long c, long d, long e, long f);

/* Where to ask for a mapping of `size` bytes: far from the host's, because a host may unmap a range and
 * count on finding it free. The address is a multiple of SYS_PLACE_ALIGNMENT, or 0. */
uint64_t sys_place(size_t size);
enum { SYS_PLACE_ALIGNMENT = 256 << 10 };

/* Zeroed private memory, or NULL. */
void *sys_map(size_t size);

/* Returns `*slot`, which it first fills with sys_map if it is NULL. Threads may race. */
void *sys_map_once(void *_Atomic *slot, size_t size);

void sys_unmap(void *memory, size_t size);

/* CLOCK_MONOTONIC, plus the shift to the clock of whoever reads our stamps. */
uint64_t sys_now(void);
void sys_shift_clock(int64_t shift);

/* Any other clock, or 0 if it cannot be read. */
uint64_t sys_clock(int clock);

/* For file names: if the call is refused, the last answer. */
int sys_pid(void);

size_t sys_page_size(void);

/* The soft RLIMIT_* value, or UINT64_MAX. */
uint64_t sys_limit(int resource);

/* Sleeps while `*word` is `expected`, until a wake, a signal or the stamp `deadline`. Returns false
 * once the deadline has passed, or if it cannot sleep. */
bool sys_wait(const _Atomic uint32_t *word, uint32_t expected, uint64_t deadline);
void sys_wake(const _Atomic uint32_t *word);
/* The same for a word that another process may have mapped. */
bool sys_wait_shared(const _Atomic uint32_t *word, uint32_t expected, uint64_t deadline);
void sys_wake_shared(const _Atomic uint32_t *word);

/* Blocks every signal on this thread, and returns the mask for sys_restore_signals. */
uint64_t sys_block_signals(void);
void sys_restore_signals(uint64_t mask);

/* Only the fault-injecting test build defines this. It is asked before each system call, and with
 * SYS_ALLOCATION before each allocation, and returns 0 or the negative errno value to fail with. */
enum { SYS_ALLOCATION = -1 };
__attribute__((weak, visibility("hidden"))) long sys_fault(long number);
