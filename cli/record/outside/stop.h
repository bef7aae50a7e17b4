/* Holds a running thread still for one sample, through ptrace. A thread is traced only from the request to
 * its release. The tracer is the calling thread: if that ends, or we are killed, the kernel releases all. */
#pragma once

#include "cli/record/outside/proc.h"

/* A perf event that signals one thread, once, and only in user mode. Start with a `descriptor` of -1. */
struct stop_alarm {
    int descriptor, signal;
};

/* Why no thread can be stopped here, or NULL. */
const char *stop_obstacle(bool has_perf);

/* The thread will stop within a moment of running. Returns 0 or a negative errno value. */
int stop_request(uint32_t tid, const struct task_stat *stat, bool has_perf, struct stop_alarm *alarm);
void stop_alarm_cancel(const struct stop_alarm *alarm);
void stop_alarm_close(struct stop_alarm *alarm);

struct thread_stop {
    uint32_t tid;
    bool has_ended;
    int status; /* as waitid has it */
};

/* The next thread that has stopped or ended, or false. Release it before asking again. */
bool stop_next(struct thread_stop *stop);

/* Whether it is the stop that was requested, and outside the kernel. Then it sets `registers`, and `self` to
 * the thread's pthread_self() where a register holds that. */
bool stop_read(const struct thread_stop *stop, const struct stop_alarm *alarm, uint64_t *registers,
               uint64_t *self);

/* It goes on as if it had never stopped, with any signal of its own. */
void stop_release(const struct thread_stop *stop, const struct stop_alarm *alarm);
