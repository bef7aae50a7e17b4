/* A futex lock with a timeout, and the engine's visits to a host's thread. */
#include "preload/engine/turn.h"

#include "os/next.h"
#include "os/stack.h"
#include "os/sys.h"
#include "preload/engine/engine.h"
#include "preload/engine/worker.h"

#include <errno.h>
#include <stdatomic.h>

enum { FREE, TAKEN, CONTENDED };

static _Atomic uint32_t lock;
static THREAD_LOCAL bool mine;

bool turn_take(uint64_t deadline)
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

void turn_give(void)
{
    if (atomic_exchange(&lock, FREE) == CONTENDED)
        sys_wake(&lock);
    mine = false;
}

bool turn_is_mine(void)
{
    return mine;
}

bool turn_run_job(void (*job)(void))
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

bool turn_run_here(uint64_t deadline)
{
    if (!turn_take(deadline))
        return false;
    /* A worker that is just starting or stopping may have the engine, with descriptors of its own. */
    bool done = true;
    if (engine_is_lasting())
        worker_wake();
    else
        done = turn_run_job(visit);
    turn_give();
    return done;
}

void turn_forked(void)
{
    lock = FREE;
    mine = false;
}
