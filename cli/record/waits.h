/* The waiting time of one program's threads, on its way into the recording. Each stack gets an innermost
 * frame that says what the thread waits in. */
#pragma once

#include "cli/record/unwind/process.h"
#include "hashmap.h"

/* The kernel shows only a waiting thread's stack pointer and program counter. With this for its frame
 * pointer, the true one is searched for where a frame needs it. */
enum { UNKNOWN_FRAME_POINTER = 1 };

/* Set `writer` and `pid`; zero the rest. */
struct thread_waits {
    struct recording_writer *writer;
    uint32_t pid;
    struct hashmap threads;
};

/* `sample` is of a thread that waits in the system call of that number, or in none if it is negative. */
void waits_record(struct thread_waits *waits, struct recorded_process *process,
                  const struct thread_sample *sample, int32_t call);
/* The thread is still where its last such sample was. */
void waits_prolong(struct thread_waits *waits, uint32_t tid, uint64_t stamp, uint64_t time);

/* Time that a thread has waited for a CPU goes to the stack of its next running sample. */
void waits_owe_queued(struct thread_waits *waits, uint32_t tid, uint64_t time);
void waits_record_queued(struct thread_waits *waits, struct recorded_process *process,
                         const struct thread_sample *running);

void waits_forget(struct thread_waits *waits, uint32_t tid);
void waits_free(struct thread_waits *waits);
