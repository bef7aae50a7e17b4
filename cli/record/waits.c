/* A wait is unwound once, however long it lasts. */
#include "cli/record/waits.h"

#include "cli/record/unwind/unwinder.h"
#include "cli/terminal.h"

#include <sys/syscall.h>

struct thread_wait {
    uint64_t queued;
    bool is_cut;
    struct waiting_frames VEC(struct source_frame) frames; /* of its last wait */
    struct recorded_process *holder; /* of their functions, which a runtime may let go of meanwhile */
};

#define CALL(name) [SYS_##name] = #name

/* Those that are known to block. */
static const char *const call_names[] = {
    CALL(accept),
    CALL(accept4),
    CALL(clock_nanosleep),
    CALL(clone),
    CALL(close),
    CALL(connect),
    CALL(epoll_pwait),
    CALL(execve),
    CALL(fallocate),
    CALL(fcntl),
    CALL(fdatasync),
    CALL(flock),
    CALL(fsync),
    CALL(futex),
    CALL(getdents64),
    CALL(io_getevents),
    CALL(ioctl),
    CALL(madvise),
    CALL(mmap),
    CALL(mprotect),
    CALL(msgrcv),
    CALL(msync),
    CALL(munmap),
    CALL(nanosleep),
    CALL(openat),
    CALL(ppoll),
    CALL(pread64),
    CALL(preadv),
    CALL(pselect6),
    CALL(pwrite64),
    CALL(pwritev),
    CALL(read),
    CALL(readv),
    CALL(recvfrom),
    CALL(recvmmsg),
    CALL(recvmsg),
    CALL(restart_syscall),
    CALL(rt_sigsuspend),
    CALL(rt_sigtimedwait),
    CALL(semop),
    CALL(semtimedop),
    CALL(sendfile),
    CALL(sendmsg),
    CALL(sendto),
    CALL(splice),
    CALL(statx),
    CALL(unlinkat),
    CALL(wait4),
    CALL(waitid),
    CALL(write),
    CALL(writev),
#ifdef __x86_64__
    CALL(epoll_wait),
    CALL(open),
    CALL(pause),
    CALL(poll),
    CALL(select),
    CALL(vfork),
#endif
    /* Older headers lack these, which have one number on all machines. */
    [426] = "io_uring_enter",
    [435] = "clone3",
    [441] = "epoll_pwait2",
    [449] = "futex_waitv",
};

static char *name_wait(int32_t call)
{
    if (call < 0)
        return format_text("[waiting for a page, or stopped]");
    const char *name = (size_t)call < COUNT_OF(call_names) ? call_names[call] : NULL;
    return name ? format_text("[waiting in %s]", name) : format_text("[waiting in system call %d]", call);
}

static struct thread_wait *wait_of(struct thread_waits *waits, uint32_t tid)
{
    struct hashmap_entry *entry = must_have(hashmap_add(&waits->threads, tid));
    return entry->pointer = entry->pointer ?: zeroed(1, sizeof(struct thread_wait));
}

static void drop_frames(struct thread_wait *wait)
{
    vec_each (frame, &wait->frames)
        process_release_function(wait->holder, frame->function);
    wait->frames.count = 0;
}

static void unwind_under(struct recorded_process *process, const struct thread_sample *sample,
                         const char *name, struct thread_wait *wait)
{
    struct unwound_stack stack;
    unwind_sample(process, sample, &stack);
    struct source_function function = {.name = name, .language = ""};
    drop_frames(wait);
    wait->holder = process;
    for (size_t i = 0; i < stack.count; i++)
        process_hold_function(process, stack.frames[i].function);
    wait->is_cut = stack.is_truncated;
    must(vec_push(&wait->frames, (struct source_frame){.function = process_function(process, &function)}));
    must(vec_append(&wait->frames, stack.frames, stack.count));
}

static void write_wait(const struct thread_waits *waits, const struct thread_wait *wait, uint32_t tid,
                       uint64_t stamp, uint64_t time)
{
    struct sample_header header = {stamp, time, waits->pid, tid, SAMPLE_WAITING, wait->is_cut};
    if (wait && wait->frames.count)
        recording_sample(waits->writer, header, wait->frames.items, wait->frames.count);
}

void waits_record(struct thread_waits *waits, struct recorded_process *process,
                  const struct thread_sample *sample, int32_t call)
{
    struct thread_wait *wait = wait_of(waits, sample->tid);
    char *name = name_wait(call);
    unwind_under(process, sample, name, wait);
    write_wait(waits, wait, sample->tid, sample->stamp, sample->weight);
    free(name);
}

void waits_prolong(struct thread_waits *waits, uint32_t tid, uint64_t stamp, uint64_t time)
{
    write_wait(waits, wait_of(waits, tid), tid, stamp, time);
}

void waits_owe_queued(struct thread_waits *waits, uint32_t tid, uint64_t time)
{
    wait_of(waits, tid)->queued += time;
}

void waits_record_queued(struct thread_waits *waits, struct recorded_process *process,
                         const struct thread_sample *running)
{
    struct thread_wait *wait = hashmap_pointer(&waits->threads, running->tid), queue = {0};
    /* Less is saved up, so that this takes no more samples than it is worth. */
    if (!wait || wait->queued < running->weight)
        return;
    unwind_under(process, running, "[waiting for a CPU]", &queue);
    write_wait(waits, &queue, running->tid, running->stamp, wait->queued);
    drop_frames(&queue);
    vec_free(&queue.frames);
    wait->queued = 0;
}

static void free_wait(struct thread_wait *wait)
{
    if (wait)
        vec_free(&wait->frames);
    free(wait);
}

void waits_forget(struct thread_waits *waits, uint32_t tid)
{
    struct thread_wait *wait = hashmap_pointer(&waits->threads, tid);
    if (wait)
        drop_frames(wait);
    free_wait(wait);
    hashmap_remove(&waits->threads, tid);
}

void waits_free(struct thread_waits *waits)
{
    hashmap_each (entry, &waits->threads)
        free_wait(entry->pointer);
    hashmap_free(&waits->threads);
}
