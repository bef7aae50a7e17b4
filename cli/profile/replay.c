/* Builds a profile by playing a recording's events and its generated code in order of time. */
#include "cli/profile/profile.h"

#include "cli/profile/stacks.h"
#include "cli/terminal.h"

enum { PROGRESS_STEP = 1 << 12, KERNEL_NAME_SIZE = 15 };

/* No sample stands for more, so no sum of weights can overflow. */
#define MAX_WEIGHT (60 * SECOND)

struct replay {
    struct profile *profile;
    const struct profile_request *request;
    struct stack_namer namer;
    struct recorded_stack *recorded; /* room for the sample in hand */
    struct intern pids, tids;
    struct current VEC(uint32_t) current; /* the process that has each of `pids` now */
    struct occupant *occupants;           /* one for each mapping and placement */
    size_t occupant_count, next_placement;
};

static uint32_t start_process(struct replay *replay, uint32_t pid, uint32_t name, struct space *space)
{
    struct processes *processes = &replay->profile->processes;
    uint32_t slot = intern_add(&replay->pids, &pid, sizeof pid), id = processes->count;
    must(vec_push(processes, (struct profile_process){pid, name, space}));
    if (slot == replay->current.count)
        must(vec_push(&replay->current, id));
    replay->current.items[slot] = id;
    return id;
}

static uint32_t find_process(struct replay *replay, uint32_t pid)
{
    uint32_t slot = intern_find(&replay->pids, &pid, sizeof pid);
    if (slot < replay->current.count)
        return replay->current.items[slot];
    return start_process(replay, pid, intern_text(&replay->profile->names, "[unknown]"), space_create());
}

/* Valid until the next process starts. */
static struct profile_process *process_of(struct replay *replay, uint32_t pid)
{
    uint32_t id = find_process(replay, pid);
    return &replay->profile->processes.items[id];
}

static uint32_t find_thread(struct replay *replay, uint32_t process, uint32_t tid)
{
    uint32_t id = intern_pair(&replay->tids, process, tid);
    if (id == replay->profile->threads.count)
        must(vec_push(&replay->profile->threads, (struct profile_thread){tid, process, NO_ID}));
    return id;
}

static const struct occupant *add_occupant(struct replay *replay, struct occupant occupant)
{
    replay->occupants[replay->occupant_count] = occupant;
    return &replay->occupants[replay->occupant_count++];
}

/* Code stamped with the time of a fork or an exec comes after it, and before a sample of that time. */
static void place_code_until(struct replay *replay, const struct recording_event *event)
{
    struct generated *generated = &replay->profile->symbolizer.generated;
    for (; replay->next_placement < generated->placements.count; replay->next_placement++) {
        const struct routine_placement *next = &generated->placements.items[replay->next_placement];
        if (next->stamp > event->time || (next->stamp == event->time && !event_is_sample(event)))
            return;
        struct occupant copy = {next->stamp, next->address, NULL, &generated->routines.items[next->routine]};
        struct profile_process *process = process_of(replay, next->pid);
        process->space =
            symbolizer_place(&replay->profile->symbolizer, process->space, add_occupant(replay, copy));
    }
}

static void play_mapping(struct replay *replay, const struct recording_event *event)
{
    struct event_body body = event_body(event);
    struct range range = {body.words[0], body.words[1]};
    struct native_object *object = objects_get(&replay->profile->symbolizer.objects, event);
    struct occupant file = {event->time, range.start - body.words[2], object, NULL};
    struct profile_process *process = process_of(replay, event->pid);
    process->space = space_map(process->space, range, object ? add_occupant(replay, file) : NULL);
}

static void play_fork(struct replay *replay, const struct recording_event *event)
{
    const struct profile_process *parent = process_of(replay, event_body(event).words[0]);
    start_process(replay, event->pid, parent->name, space_share(parent->space));
}

static void play_exec(struct replay *replay, const struct recording_event *event)
{
    struct profile_process *process = process_of(replay, event->pid);
    space_release(process->space);
    process->space = space_create();
}

static void play_thread(struct replay *replay, const struct recording_event *event)
{
    struct profile *profile = replay->profile;
    char *text = clean_text(event_body(event).text);
    uint32_t name = intern_text(&profile->names, text), process = find_process(replay, event->pid);
    uint32_t thread = find_thread(replay, process, event->tid);
    profile->threads.items[thread].name = name;
    if (event->tid == event->pid)
        profile->processes.items[process].name = name;
    free(text);
}

static uint64_t since_start(const struct recording *recording, uint64_t time)
{
    return MAX(time, recording->start) - recording->start;
}

static void play_sample(struct replay *replay, const struct recording_event *event)
{
    struct profile *profile = replay->profile;
    const struct profile_request *request = replay->request;
    uint64_t time = since_start(&profile->recording, event->time);
    if (time < request->from || (request->to && time >= request->to))
        return;
    struct recorded_stack *recorded = replay->recorded;
    recording_read_stack(&profile->recording, event, recorded);
    uint32_t process = find_process(replay, event->pid);
    struct profile_sample sample = {.time = time,
                                    .weight = MIN(MAX(recorded->weight, 1), MAX_WEIGHT),
                                    .thread = find_thread(replay, process, event->tid),
                                    .state = recorded->state};
    stack_namer_add(&replay->namer, &profile->processes.items[process], recorded, sample);
}

static void play(struct replay *replay, const struct recording_event *event)
{
    place_code_until(replay, event);
    if (event_is_sample(event))
        play_sample(replay, event);
    else if (event->kind == EVENT_MAPPING)
        play_mapping(replay, event);
    else if (event->kind == EVENT_FORK)
        play_fork(replay, event);
    else if (event->kind == EVENT_EXEC)
        play_exec(replay, event);
    else if (event->kind == EVENT_THREAD)
        play_thread(replay, event);
}

/* The kernel cuts names, and users type them whole. */
static bool is_wanted(const char *wanted, const char *name, uint32_t number)
{
    char digits[16];
    snprintf(digits, sizeof digits, "%u", number);
    return !wanted || strcmp(wanted, name) == 0 || strcmp(wanted, digits) == 0 ||
           (strlen(name) == KERNEL_NAME_SIZE && strncmp(wanted, name, KERNEL_NAME_SIZE) == 0);
}

/* Threads go by their last names, so this waits for the end. */
static void select_and_sum(struct profile *profile, const struct profile_request *request)
{
    bool *wanted = zeroed(profile->threads.count, sizeof *wanted);
    for (uint32_t i = 0; i < profile->threads.count; i++) {
        struct profile_thread thread = profile->threads.items[i];
        wanted[i] = is_wanted(request->thread, profile_thread_name(profile, i), thread.tid) &&
                    is_wanted(request->process, profile_process_name(profile, thread.process),
                              profile->processes.items[thread.process].pid);
    }
    profile->stack_amounts = zeroed(intern_count(&profile->stacks), sizeof *profile->stack_amounts);
    size_t kept = 0;
    vec_each (sample, &profile->samples) {
        bool waits = sample->state == SAMPLE_WAITING;
        if (!wanted[sample->thread] || request->time == (waits ? TIME_RUNNING : TIME_WAITING))
            continue;
        profile->waiting += waits ? sample->weight : 0;
        amount_add(&profile->stack_amounts[sample->stack], (struct amount){1, sample->weight});
        profile->weight += sample->weight;
        profile->samples.items[kept++] = *sample;
    }
    profile->samples.count = kept;
    free(wanted);
}

static void borrow_objects(struct profile *profile, struct native_objects *lender)
{
    objects_close(&profile->symbolizer.objects);
    profile->lender = lender;
    profile->symbolizer.objects = *lender;
    profile->symbolizer.objects.recording = &profile->recording;
    vec_each (object, &lender->list)
        vec_each (routine, &(*object)->routines) {
            routine->function = NO_ID;
            routine->frame = 0;
        }
}

int profile_build(struct profile *profile, const struct profile_request *request)
{
    const struct recording *recording = &profile->recording;
    int error = symbolizer_open(&profile->symbolizer, recording, &request->hints);
    if (error)
        return error;
    if (request->objects)
        borrow_objects(profile, request->objects);
    const struct timed_events *timeline = &recording->timeline;
    /* Pages that no occupant comes to use cost nothing. */
    size_t most = timeline->count + profile->symbolizer.generated.placements.count;
    struct replay replay = {profile, request, stack_namer_open(profile, request),
                            zeroed(1, sizeof(struct recorded_stack)),
                            .occupants = zeroed(most, sizeof(struct occupant))};
    for (size_t i = 0; i < timeline->count; i++) {
        if (i % PROGRESS_STEP == 0)
            progress("Naming samples", i, timeline->count);
        play(&replay, timeline->items[i].event);
        profile->duration = since_start(recording, timeline->items[i].time);
    }
    progress_end();
    stack_namer_close(&replay.namer);
    recording_unlock(&profile->recording);
    select_and_sum(profile, request);
    vec_each (process, &profile->processes) {
        space_release(process->space);
        process->space = NULL;
    }
    free(replay.recorded);
    free(replay.occupants);
    vec_free(&replay.current);
    intern_free(&replay.pids);
    intern_free(&replay.tids);
    return 0;
}
