/* A waiting thread is never stopped or signalled. Its stack is whole if it got no CPU while we read it. */
#include "cli/record/outside/visit.h"

#include "cli/record/waits.h"
#include "cli/terminal.h"

#include <unistd.h>

enum {
    RED_ZONE = 128,
    /* Further from the end of its mapping, a stack is one that a runtime made in its heap. */
    DEEPEST_OWN_STACK = 16 << 20,
    FOREIGN_STACK_COPY = 32 << 10,
    LARGEST_STACK_COPY = 200 << 10,
};

#define NAME_INTERVAL SECOND
#define LONGEST_TICK (10 * MILLISECOND)

static struct note note_of(const struct visited_thread *thread, enum note_kind kind)
{
    return (struct note){
        .stamp = thread->visited, .kind = kind, .pid = thread->process->pid, .tid = thread->tid};
}

bool visit_is_worker(const struct visited_thread *thread)
{
    return thread->tid != thread->process->pid && strcmp(thread->name, "jitspy") == 0;
}

static bool read_stat(struct visitor *visitor, struct visited_thread *thread, struct task_stat *stat)
{
    if (!proc_read_stat(thread->process->pid, thread->tid, stat))
        return false;
    thread->named = thread->visited;
    if (strcmp(thread->name, stat->name) != 0) {
        struct note note = note_of(thread, NOTE_NAME);
        note.size = sizeof thread->name;
        visitor->post(visitor->context, &note, memcpy(thread->name, stat->name, note.size));
    }
    return true;
}

struct visited_thread *visit_open(struct visitor *visitor, struct family_member *process, uint32_t tid)
{
    uint64_t now = monotonic_now();
    struct visited_thread *thread = zeroed(1, sizeof *thread);
    *thread =
        (struct visited_thread){process, tid, .visited = now, .times_descriptor = -1, .alarm.descriptor = -1};
    struct task_stat stat;
    struct task_times times;
    if (!read_stat(visitor, thread, &stat) || stat.has_ended ||
        !proc_read_times(process->pid, tid, &thread->times_descriptor, &times)) {
        visit_close(visitor, thread);
        return NULL;
    }
    thread->first_user_ticks = stat.user_ticks;
    thread->first_kernel_ticks = stat.kernel_ticks;
    uint64_t age = task_age(&stat), unlisted = now - MAX(process->threads_listed, visitor->started);
    /* All time of a thread that is new counts. After an exec, it has been counted already. */
    if (process->threads_listed || (age < unlisted && !process->follows_exec))
        thread->visited -= MIN(age, unlisted);
    else
        thread->times = times;
    /* A brief thread stands for the others that came and went unseen. */
    uint64_t active = times.on_cpu + times.queued;
    if (process->threads_listed && active && active < unlisted && !visitor->wants_waits)
        thread->unsampled_run =
            (int64_t)((double)(unlisted - active) * (double)times.on_cpu / (double)active);
    return thread;
}

static void post_time(struct visitor *visitor, struct visited_thread *thread, enum note_kind kind,
                      int64_t *time)
{
    struct note note = note_of(thread, kind);
    note.sample.weight = *time;
    if (*time > 0) {
        visitor->post(visitor->context, &note, NULL);
        *time = 0;
    }
}

static void end_wait(struct visitor *visitor, struct visited_thread *thread)
{
    if (thread->is_in_known_wait)
        post_time(visitor, thread, NOTE_STILL_WAITING, &thread->unsampled_wait);
    thread->is_in_known_wait = false;
}

void visit_close(struct visitor *visitor, struct visited_thread *thread)
{
    end_wait(visitor, thread);
    struct note note = note_of(thread, NOTE_OUT_OF_SIGHT);
    if (visitor->wants_waits)
        visitor->post(visitor->context, &note, NULL);
    if (thread->times_descriptor >= 0)
        close(thread->times_descriptor);
    stop_alarm_close(&thread->alarm);
    free(thread);
}

/* From the stack pointer to the top, as far as that is known. */
static struct range find_stack(struct visited_thread *thread, uint64_t pointer)
{
    struct target *target = thread->process->target;
    struct mapping mapping;
    /* Before Linux 6.11 a refresh reads all mappings, so the last answers are tried first. */
    for (int tries = 0; tries < 2 && !range_holds(thread->stack, pointer); tries++)
        if ((!tries || !target_refresh_mappings(target)) && target_find_mapping(target, pointer, 0, &mapping))
            thread->stack = mapping.range;
    if (!range_holds(thread->stack, pointer))
        return (struct range){pointer, pointer};
    struct range used = {pointer, thread->stack.end};
    return (struct range){pointer, range_holds(used, thread->walked.self) ? thread->walked.self : used.end};
}

/* Fills in `note`, which has its registers. Returns its bytes, or NULL if the process has no memory left. */
static const uint8_t *read_stacks(struct visitor *visitor, struct visited_thread *thread, struct note *note)
{
    static _Alignas(uint64_t) uint8_t bytes[SAMPLE_WALK_SIZE + LARGEST_STACK_COPY];
    struct family_member *process = thread->process;
    struct range stack = find_stack(thread, note->sample.registers[REGISTER_SP]);
    uint64_t start = MAX(stack.start - RED_ZONE, MIN(thread->stack.start, stack.start));
    size_t size = range_size(stack) > DEEPEST_OWN_STACK
                      ? FOREIGN_STACK_COPY
                      : MIN(stack.end - start, (uint64_t)LARGEST_STACK_COPY);
    size_t walked =
        interpreters_walk(&process->interpreters, &thread->walked, note->sample.registers, stack, bytes);
    size = target_read(process->target, start, bytes + walked, size);
    note->size = walked + size;
    note->sample.walked = walked;
    note->sample.stack_start = start;
    note->sample.has_stack_top = start + size == stack.end;
    visitor->stacks++;
    return size ? bytes : NULL;
}

static void prepare_walk(struct visited_thread *thread)
{
    interpreters_refresh(&thread->process->interpreters);
    /* A program has none until its libc has started. */
    if (!thread->walked.self)
        thread->walked.self = thread_find_self(thread->tid);
}

static void sample_wait(struct visitor *visitor, struct visited_thread *thread, struct note *note)
{
    struct task_stat stat;
    struct task_times after;
    if (!thread->has_waited || thread->visited > thread->named + NAME_INTERVAL)
        read_stat(visitor, thread, &stat);
    thread->has_waited = true;
    prepare_walk(thread);
    note->sample.registers[REGISTER_FP] = UNKNOWN_FRAME_POINTER;
    const uint8_t *bytes = read_stacks(visitor, thread, note);
    if (!bytes || !proc_read_times(note->pid, note->tid, &thread->times_descriptor, &after) ||
        after.turns != thread->times.turns) {
        interpreters_drop_walk(&thread->process->interpreters);
        return;
    }
    note->sample.state = SAMPLE_WAITING;
    note->sample.weight = thread->unsampled_wait;
    visitor->post(visitor->context, note, bytes);
    thread->unsampled_wait = 0;
    thread->is_in_known_wait = true;
}

static void count_time(struct visited_thread *thread, struct task_times times)
{
    uint64_t now = monotonic_now();
    int64_t run = (int64_t)(times.on_cpu - thread->times.on_cpu),
            queued = (int64_t)(times.queued - thread->times.queued);
    thread->unsampled_run += run;
    thread->unsampled_queue += queued;
    thread->unsampled_wait += (int64_t)(now - thread->visited) - run - queued;
    thread->visited = now;
    thread->times = times;
}

int visit_thread(struct visitor *visitor, struct visited_thread *thread)
{
    struct task_times times;
    if (!proc_read_times(thread->process->pid, thread->tid, &thread->times_descriptor, &times))
        return -ESRCH;
    bool has_run = times.turns != thread->times.turns || thread->seen_running == thread->visited;
    if (has_run)
        end_wait(visitor, thread);
    count_time(thread, times);
    if (visit_is_worker(thread))
        return 0;
    if (thread->is_in_known_wait && thread->unsampled_wait >= (int64_t)visitor->shortest_repeat)
        post_time(visitor, thread, NOTE_STILL_WAITING, &thread->unsampled_wait);
    if (visitor->wants_waits ? thread->is_in_known_wait : !has_run && thread->has_waited)
        return 0;

    struct note note = note_of(thread, NOTE_SAMPLE);
    int error = proc_read_wait(note.pid, note.tid, note.sample.registers, &note.sample.call);
    if (error == -EBUSY)
        thread->seen_running = thread->visited;
    if (error == -EBUSY && visitor->wants_waits)
        post_time(visitor, thread, NOTE_QUEUED, &thread->unsampled_queue);
    if (!error && visitor->wants_waits && thread->unsampled_wait > 0)
        sample_wait(visitor, thread, &note);
    thread->has_waited |= !error && !visitor->wants_waits;
    return error == -ENOENT ? -ESRCH : error;
}

int visit_request_stop(struct visitor *visitor, struct visited_thread *thread)
{
    struct task_stat stat;
    if (!read_stat(visitor, thread, &stat) || stat.has_ended)
        return -ESRCH;
    /* The other samplers leave the kernel's time out too. */
    double user = (double)(stat.user_ticks - thread->first_user_ticks + 1);
    thread->user_share = user / (user + (double)(stat.kernel_ticks - thread->first_kernel_ticks));
    prepare_walk(thread);
    int error = stop_request(thread->tid, &stat, visitor->has_perf, &thread->alarm);
    thread->stop_requested = error ? 0 : monotonic_now();
    return error;
}

bool visit_is_still_queued(struct visited_thread *thread)
{
    struct task_times times;
    uint64_t registers[REGISTER_COUNT];
    int32_t call;
    return proc_read_times(thread->process->pid, thread->tid, &thread->times_descriptor, &times) &&
           times.turns == thread->times.turns && times.on_cpu < thread->times.on_cpu + LONGEST_TICK &&
           proc_read_wait(thread->process->pid, thread->tid, registers, &call) == -EBUSY;
}

void visit_take_stop(struct visitor *visitor, struct visited_thread *thread, const struct thread_stop *stop)
{
    struct note note = note_of(thread, NOTE_SAMPLE);
    note.stamp = monotonic_now();
    bool is_requested = stop_read(stop, &thread->alarm, note.sample.registers, &thread->walked.self);
    const uint8_t *bytes =
        is_requested && thread->unsampled_run > 0 ? read_stacks(visitor, thread, &note) : NULL;
    /* Its alarm may be yet to come, and must not outlast the tracing. */
    if (!is_requested && thread->alarm.signal)
        stop_alarm_close(&thread->alarm);
    stop_release(stop, &thread->alarm);
    thread->stop_requested = 0;
    /* That was no wait of its own. */
    thread->unsampled_wait -= (int64_t)(monotonic_now() - note.stamp);
    if (!bytes)
        return;
    note.sample.is_from_stop = true;
    note.sample.weight = (uint64_t)((double)thread->unsampled_run * thread->user_share);
    visitor->post(visitor->context, &note, bytes);
    thread->unsampled_run = 0;
}
