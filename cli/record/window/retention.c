/* The cutoff is written before anything is dropped, so a recorder that is killed leaves no sample whose code
 * is gone. */
#include "cli/record/window/retention.h"

#include "cli/record/unwind/process.h"
#include "cli/recording/dump_gaps.h"
#include "cli/recording/segments.h"
#include "cli/terminal.h"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The disk holds up to one segment more than was asked for. */
enum { SEGMENTS_IN_SPAN = 8, LEAST_DUMP_GROWTH = 32 << 10 };
#define SHORTEST_SEGMENT SECOND
#define RETRY_INTERVAL (250 * MILLISECOND)

struct trimming {
    struct retention *retention;
    struct hashmap old_ends, old_dumps; /* what is not asked about again is forgotten */
    struct hashmap changed_pids;
};

static bool had_ended(void *context, uint32_t pid, uint32_t tid)
{
    struct trimming *trimming = context;
    long result = tid ? syscall(SYS_tgkill, pid, tid, 0) : syscall(SYS_kill, pid, 0);
    if (result == 0 || errno != ESRCH)
        return false;
    uint64_t key = (uint64_t)pid << 32 | tid;
    const struct hashmap_entry *known = hashmap_find(&trimming->old_ends, key);
    uint64_t end = known ? known->number : monotonic_now();
    must(hashmap_put(&trimming->retention->ends, (struct hashmap_entry){key, .number = end}));
    return end <= trimming->retention->cutoff;
}

static void trim_dump(struct trimming *trimming, const struct jit_file *dump, uint32_t pid,
                      const struct stamps *forks)
{
    struct retention *retention = trimming->retention;
    struct stat status;
    if (stat(dump->path, &status) != 0)
        return;
    const struct hashmap_entry *known = hashmap_find(&trimming->old_dumps, status.st_ino);
    uint64_t due = known ? known->number : LEAST_DUMP_GROWTH, kept;
    if (dump->contents.size >= due) {
        int error = dump_drop_old_code(dump, retention->cutoff, forks, &kept);
        if (error && !retention->has_failed)
            say("cannot free the room of old code in %s: %s; it will grow for as long as code is generated",
                dump->path, strerror(-error));
        retention->has_failed |= error != 0;
        must_have(hashmap_add(&trimming->changed_pids, pid));
        due = dump->contents.size + MAX(kept / SEGMENTS_IN_SPAN / 2, LEAST_DUMP_GROWTH);
    }
    must(hashmap_put(&retention->dumps, (struct hashmap_entry){status.st_ino, .number = due}));
}

static void trim_dumps(struct trimming *trimming, const struct recording *recording,
                       const struct history *history)
{
    uint32_t pid;
    vec_each (dump, &recording->jit_files) {
        if (!path_to_pid(dump->path, "jit-", ".dump", &pid))
            continue;
        const struct stamps *forks = hashmap_pointer(&history->forks, pid);
        if (forks)
            trim_dump(trimming, dump, pid, forks);
        else if (had_ended(trimming, pid, 0))
            unlink(dump->path);
    }
}

/* `recording` was opened before the processes catch up, so they have read all that it has. */
static void trim(struct retention *retention, const struct recording *recording)
{
    struct trimming trimming = {retention, retention->ends, retention->dumps, {0}};
    retention->ends = retention->dumps = (struct hashmap){0};
    struct history history = {.cutoff = retention->cutoff, .context = &trimming, .had_ended = had_ended};
    history_prune(&history, &recording->timeline);
    if (recording_drop_before(retention->writer, retention->cutoff, &history.events)) {
        processes_catch_up(retention->cutoff);
        trim_dumps(&trimming, recording, &history);
        processes_forget(retention->writer, &trimming.changed_pids);
    }
    history_free(&history);
    hashmap_free(&trimming.old_ends);
    hashmap_free(&trimming.old_dumps);
    hashmap_free(&trimming.changed_pids);
}

/* The oldest stamp from which on the segments leave room for two more. */
static uint64_t oldest_that_fits(const struct retention *retention)
{
    struct segments segments = segments_list(recording_path(retention->writer));
    uint64_t size = recording_size(retention->writer), oldest = 0;
    for (size_t i = 1;
         i < segments.count && size > retention->limit / SEGMENTS_IN_SPAN * (SEGMENTS_IN_SPAN - 2); i++) {
        size -= segments.items[i - 1].size;
        oldest = segments.items[i].start;
    }
    vec_free(&segments);
    return oldest;
}

static void choose_cutoff(struct retention *retention, uint64_t settled, uint64_t wanted)
{
    uint64_t cutoff = MIN(settled - MIN(retention->span, settled), wanted);
    uint64_t fitting = MIN(oldest_that_fits(retention), settled);
    if (fitting > cutoff && !retention->has_shortened)
        say("--max-size has room for only the last %.0f s: raise it, or lower -F",
            (double)(settled - fitting) / SECOND);
    retention->has_shortened |= fitting > cutoff;
    retention->cutoff = MAX(retention->cutoff, MAX(cutoff, fitting));
}

void retention_tend(struct retention *retention, uint64_t settled, uint64_t wanted)
{
    struct recording_writer *writer = retention->writer;
    uint64_t now = monotonic_now();
    if (!retention->rolled ||
        now - retention->rolled >= MAX(retention->span / SEGMENTS_IN_SPAN, SHORTEST_SEGMENT) ||
        recording_size(writer) >= retention->size_rolled + retention->limit / SEGMENTS_IN_SPAN) {
        recording_roll(writer, now);
        retention->due = retention->rolled ? now : NEVER;
        retention->rolled = now;
        retention->size_rolled = recording_size(writer);
    }
    if (now < retention->due)
        return;
    retention->due = now + RETRY_INTERVAL;
    struct recording recording;
    if (recording_open_since(&recording, recording_path(writer), NEVER) != 0) {
        retention->due = NEVER;
    } else if (recording_exclude_readers(&recording)) {
        uint64_t size = recording_size(writer);
        choose_cutoff(retention, settled, wanted);
        trim(retention, &recording);
        retention->size_rolled += recording_size(writer) - size;
        retention->due = NEVER;
    }
    recording_close(&recording);
}

void retention_free(struct retention *retention)
{
    hashmap_free(&retention->ends);
    hashmap_free(&retention->dumps);
}
