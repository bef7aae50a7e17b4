/* A thread of ours, made through libc so that setuid and fork know of it. */
#pragma once

#include "os/stack.h"

#include <pthread.h>

/* Starts zeroed, and may be used again after a join or a fork. */
struct thread {
    pthread_t handle;
    struct stack stack;
    void *(*function)(void *);
    _Atomic long id;
};

/* Returns 0 or a negative errno value. */
int thread_start(struct thread *thread, void *(*function)(void *));

/* Waits until the thread has ended and the kernel has dropped it. */
bool thread_join(struct thread *thread, uint64_t timeout);

/* Whether the main thread has ended, with `status`, and only the caller is left. For the engine. */
bool thread_is_last(int *status);

/* Has `function` called if the calling thread ends while the process goes on. */
void thread_at_end(void (*function)(void *));
