/* One thread, seen from outside. The scheduler's counts say how much of its time it has run, been queued and
 * waited. Each sample takes, as its weight, all such time that no earlier sample has. */
#pragma once

#include "cli/record/note.h"
#include "cli/record/outside/family.h"
#include "cli/record/outside/stop.h"

/* What all threads share. */
struct visitor {
    void *context;
    void (*post)(void *context, const struct note *note, const void *bytes);
    uint64_t started;
    bool wants_waits, has_perf;
    uint64_t shortest_repeat; /* a wait that goes on is recorded in pieces of at least this long */
    uint64_t stacks;          /* how many were read */
};

struct visited_thread {
    struct family_member *process;
    uint32_t tid;
    char name[SAMPLE_NAME_SIZE];
    uint64_t named, visited, seen_running, stop_requested; /* stamps; the last is 0 unless it is traced */
    uint64_t tick;                                         /* of the poller, in which it was visited */
    int times_descriptor;
    struct task_times times;
    uint64_t first_user_ticks, first_kernel_ticks;
    int64_t unsampled_run, unsampled_queue, unsampled_wait;
    double user_share;
    bool is_in_known_wait, has_waited;
    struct range stack;
    struct walked_thread walked;
    struct stop_alarm alarm;
};

/* Returns NULL if it has gone. */
struct visited_thread *visit_open(struct visitor *visitor, struct family_member *process, uint32_t tid);
void visit_close(struct visitor *visitor, struct visited_thread *thread);

/* The library's worker is no thread of the program's, and is not sampled. */
bool visit_is_worker(const struct visited_thread *thread);

/* Samples it if it waits and that is wanted. Returns 0 if it waits, -EBUSY if it runs, -ESRCH if it has gone,
 * or why it cannot be seen. */
int visit_thread(struct visitor *visitor, struct visited_thread *thread);

/* For one that runs. Returns 0 or a negative errno value. */
int visit_request_stop(struct visitor *visitor, struct visited_thread *thread);

/* Whether a thread whose stop was requested has yet to get a CPU. */
bool visit_is_still_queued(struct visited_thread *thread);

/* Samples it if this is the stop that was requested, and releases it. */
void visit_take_stop(struct visitor *visitor, struct visited_thread *thread, const struct thread_stop *stop);
