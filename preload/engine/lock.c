/* A futex lock with a timeout, and the engine's visits to a host's thread. */
#include "preload/engine/lock.h"

#include "os/next.h"
#include "os/stack.h"
#include "os/sys.h"
#include "preload/engine/engine.h"
#include "preload/engine/post.h"

#include <errno.h>
#include <stdatomic.h>

enum { FREE, TAKEN, CONTENDED };

static _Atomic uint32_t lock;
static THREAD_LOCAL bool mine;

bool engine_lock(uint64_t deadline)
{
    if (mine)
        return false;
    mine = true;
    uint32_t expected = FREE;
    if (atomic_compare_exchange_strong(&lock, &expected, TAKEN))
        return true;
    while (atomic_exchange(&lock, CONTENDED) != FREE)
        if (!sys_wait(&lock, CONTENDED, deadline))
            return mine = false;
    return true;
}

void engine_unlock(void)
{
    if (atomic_exchange(&lock, FREE) == CONTENDED)
        sys_wake(&lock);
    mine = false;
}

bool engine_lock_is_mine(void)
{
    return mine;
}

bool engine_run_job(void (*job)(void))
{
    static struct stack stack;
    if (!stack.base && !stack_map(&stack, STACK_SIZE))
        return false;
    int saved = errno;
    uint64_t mask = sys_block_signals();
    stack_call(&stack, job);
    sys_restore_signals(mask);
    errno = saved;
    return true;
}

static void visit(void)
{
    engine_drain();
    engine_release();
}

bool engine_run_here(uint64_t deadline)
{
    /* A signal handler that left by longjmp would keep the lock for good. */
    uint64_t mask = sys_block_signals();
    if (!engine_lock(deadline)) {
        sys_restore_signals(mask);
        return false;
    }
    /* A worker that is just starting or stopping may have the engine, with descriptors of its own. */
    bool done = true;
    if (engine_is_lasting())
        ring_wake(post_ring);
    else
        done = engine_run_job(visit);
    engine_unlock();
    sys_restore_signals(mask);
    return done;
}

void engine_lock_forked(void)
{
    lock = FREE;
    mine = false;
}
