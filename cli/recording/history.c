/* Goes through the events backwards, so that all that depends on one is known when it comes. */
#include "cli/recording/history.h"

#include "cli/terminal.h"
#include "rangemap.h"

/* One program in one process, from fork or exec on. */
struct program_life {
    bool is_needed;           /* it may have samples from the cutoff on, or a child that has */
    struct rangemap remapped; /* between the event at hand and the next time at which its mappings matter */
    struct hashmap renamed;   /* the tids that get another name by the cutoff */
};

struct pruning {
    struct history *history;
    struct hashmap lives; /* by pid: the one that the event at hand belongs to */
};

static struct program_life *life_of(struct pruning *pruning, uint32_t pid)
{
    const struct history *history = pruning->history;
    struct hashmap_entry *entry = must_have(hashmap_add(&pruning->lives, pid));
    if (!entry->pointer) {
        struct program_life last = {.is_needed = !history->had_ended(history->context, pid, 0)};
        entry->pointer = must_have(mem_copy(&last, sizeof last));
    }
    return entry->pointer;
}

static void reset_life(struct program_life *life, bool is_needed)
{
    rangemap_free(&life->remapped);
    hashmap_free(&life->renamed);
    life->is_needed = is_needed;
}

static struct stamps *forks_of(struct history *history, uint32_t pid)
{
    struct hashmap_entry *entry = must_have(hashmap_add(&history->forks, pid));
    return entry->pointer = entry->pointer ?: zeroed(1, sizeof(struct stamps));
}

static bool needs_start(struct pruning *pruning, const struct recording_event *event)
{
    struct program_life *life = life_of(pruning, event->pid);
    bool is_old = event->time <= pruning->history->cutoff, is_needed = life->is_needed || !is_old;
    reset_life(life, !is_old);
    if (!is_needed || event->kind != EVENT_FORK)
        return is_needed;
    uint32_t parent = event_body(event).words[0];
    reset_life(life_of(pruning, parent), true);
    if (is_old)
        must(vec_push(forks_of(pruning->history, parent), event->time));
    return true;
}

static bool needs_mapping(struct program_life *life, const struct recording_event *event)
{
    struct range range = {event_body(event).words[0], event_body(event).words[1]};
    if (range.start >= range.end)
        return false;
    uint64_t covered = 0;
    rangemap_each (entry, &life->remapped, range)
        covered += range_size(range_clip(entry->range, range));
    must(rangemap_assign(&life->remapped, (struct range_entry){.range = range}));
    return covered < range_size(range);
}

static bool needs_name(const struct history *history, struct program_life *life,
                       const struct recording_event *event)
{
    if (hashmap_find(&life->renamed, event->tid))
        return false;
    must_have(hashmap_add(&life->renamed, event->tid));
    return event->tid == event->pid || !history->had_ended(history->context, event->pid, event->tid);
}

static bool needs_event(struct pruning *pruning, const struct recording_event *event)
{
    if (event->kind == EVENT_FORK || event->kind == EVENT_EXEC)
        return needs_start(pruning, event);
    if (event->kind != EVENT_MAPPING && event->kind != EVENT_THREAD)
        return false;
    struct program_life *life = life_of(pruning, event->pid);
    if (event->time > pruning->history->cutoff)
        return true;
    return life->is_needed && (event->kind == EVENT_MAPPING ? needs_mapping(life, event)
                                                            : needs_name(pruning->history, life, event));
}

void history_prune(struct history *history, const struct timed_events *timeline)
{
    struct pruning pruning = {.history = history};
    bool *is_needed = zeroed(timeline->count, sizeof *is_needed);
    for (size_t i = timeline->count; i--;)
        is_needed[i] = needs_event(&pruning, timeline->items[i].event);
    event_put(&history->events, (struct recording_event){.kind = EVENT_CUTOFF, .time = history->cutoff},
              (struct event_body){0});
    for (size_t i = 0; i < timeline->count; i++) {
        const struct recording_event *event = timeline->items[i].event;
        if (!is_needed[i])
            continue;
        must(vec_append(&history->events, event, event->size));
        forks_of(history, event->pid);
    }
    hashmap_each (entry, &history->forks)
        vec_sort((struct stamps *)entry->pointer, compare_leading_u64);
    hashmap_each (entry, &pruning.lives) {
        reset_life(entry->pointer, false);
        mem_free(entry->pointer);
    }
    hashmap_free(&pruning.lives);
    free(is_needed);
}

void history_free(struct history *history)
{
    hashmap_each (entry, &history->forks) {
        vec_free((struct stamps *)entry->pointer);
        free(entry->pointer);
    }
    hashmap_free(&history->forks);
    vec_free(&history->events);
}
