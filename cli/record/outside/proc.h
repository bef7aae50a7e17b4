/* What /proc says of other processes and their threads. Reading it never wakes or stops one. */
#pragma once

#include "os/target.h"
#include "sample_ring.h"

struct task_ids VEC(uint32_t);

/* Replace `ids` with all processes, or with the threads of one. */
void proc_list_processes(struct task_ids *ids);
void proc_list_threads(uint32_t pid, struct task_ids *ids);

enum { TASK_FORKED_WITHOUT_EXEC = 0x40, TASK_IN_KERNEL = 0x200000 };

struct task_stat {
    char name[SAMPLE_NAME_SIZE];
    bool has_ended;
    uint32_t parent, flags;
    uint64_t user_ticks, kernel_ticks;
    uint64_t start_ticks;     /* since boot */
    uint32_t blocked, caught; /* the first 31 signals, from bit 0 */
};

/* Returns false if there is no such thread. */
bool proc_read_stat(uint32_t pid, uint32_t tid, struct task_stat *stat);
/* How long ago it started, to a hundredth of a second. */
uint64_t task_age(const struct task_stat *stat);

/* The last number in the line of its status that starts with `key`, as "Tgid:"; or -1. */
long proc_status_number(uint32_t pid, const char *key);

/* The scheduler's counts. They are exact while the thread waits, and otherwise may lag by a tick. */
struct task_times {
    uint64_t on_cpu, queued;
    uint64_t turns; /* how often it was given a CPU */
};

/* `descriptor` starts as -1. It keeps the file open while there are many to spare, and is the caller's to
 * close. Returns false if the thread has gone. */
bool proc_read_times(uint32_t pid, uint32_t tid, int *descriptor, struct task_times *times);

enum { NO_SYSTEM_CALL = -1 };

/* Of a thread that waits, sets the registers that the kernel shows, and the number of its system call.
 * Returns 0, -EBUSY if it runs or is about to, or another negative errno value. */
int proc_read_wait(uint32_t pid, uint32_t tid, uint64_t *registers, int32_t *call);

/* Whether this kernel has the files that those two read. */
bool proc_shows_threads(void);

/* A value of the process's auxiliary vector, or 0. */
uint64_t proc_auxiliary(const struct target *target, uint64_t type);

/* The head of its loader's list, or 0 if it has none yet. */
uint64_t proc_first_object(struct target *target);

/* As target_open_process, with all that a host would tell of itself. */
struct target *proc_open_target(uint32_t pid);
