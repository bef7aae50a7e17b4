/* The viewer draws a sample from its time up to the next one. So each stands at the start of the time that it
 * weighs, and one with no stack stands where the thread stopped. */
#include "cli/formats/firefox.h"

#include "cli/formats/firefox_tables.h"

enum { PROCESSED_VERSION = 60, GECKO_VERSION = 33 };

struct timeline_row {
    uint64_t time, weight;
    uint32_t stack; /* NO_ID for a pause */
};

struct timeline_rows VEC(struct timeline_row);

static uint64_t interval_of(const struct profile *profile)
{
    return SECOND / MAX(profile->recording.frequency, 1);
}

static struct timeline_rows lay_out(const struct track *track, const uint32_t *stack_rows, uint64_t interval)
{
    struct timeline_rows rows = {0};
    uint64_t end = 0;
    vec_each (entry, &track->samples) {
        const struct profile_sample *sample = *entry;
        uint64_t start = MAX(sample->time - MIN(sample->weight, sample->time), end);
        if (rows.count && start > end + interval)
            must(vec_push(&rows, (struct timeline_row){end, 0, NO_ID}));
        must(vec_push(&rows, (struct timeline_row){start, sample->weight, stack_rows[sample->stack]}));
        end = sample->time;
    }
    must(vec_push(&rows, (struct timeline_row){end, 0, NO_ID}));
    return rows;
}

static void put_samples(yajl_gen json, const struct timeline_rows *rows)
{
    json_begin_object(json, "samples");
    json_begin_array(json, "stack");
    vec_each (row, rows)
        if (row->stack == NO_ID)
            json_null(json, NULL);
        else
            json_integer(json, NULL, row->stack);
    json_end_array(json);
    json_begin_array(json, "time");
    vec_each (row, rows)
        json_milliseconds(json, NULL, row->time);
    json_end_array(json);
    json_begin_array(json, "weight");
    vec_each (row, rows)
        json_milliseconds(json, NULL, row->weight);
    json_end_array(json);
    json_text(json, "weightType", "tracing-ms");
    json_integer(json, "length", (int64_t)rows->count);
    json_end_object(json);
}

static void put_no_markers(yajl_gen json)
{
    static const char *const columns[] = {"data", "name", "startTime", "endTime", "phase", "category"};
    json_begin_object(json, "markers");
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        json_empty_array(json, columns[i]);
    json_integer(json, "length", 0);
    json_end_object(json);
}

/* The viewer needs each thread's number to be its own, also where the kernel has given one out twice. */
static void put_tid(yajl_gen json, uint32_t tid, struct hashmap *uses)
{
    struct hashmap_entry *entry = must_have(hashmap_add(uses, tid));
    char *text =
        entry->number++ ? format_text("%u.%u", tid, (unsigned)entry->number) : format_text("%u", tid);
    json_text(json, "tid", text);
    free(text);
}

static void put_thread(yajl_gen json, const struct profile *profile, uint32_t id, struct hashmap *tid_uses)
{
    const struct profile_thread *thread = &profile->threads.items[id];
    uint32_t pid = profile->processes.items[thread->process].pid;
    char *pid_text = format_text("%u", pid);
    json_text(json, "name", profile_thread_name(profile, id));
    json_text(json, "processName", profile_process_name(profile, thread->process));
    json_text(json, "processType", "default");
    json_text(json, "pid", pid_text);
    put_tid(json, thread->tid, tid_uses);
    json_boolean(json, "isMainThread", thread->tid == pid);
    json_integer(json, "processStartupTime", 0);
    json_null(json, "processShutdownTime");
    json_integer(json, "registerTime", 0);
    json_null(json, "unregisterTime");
    json_empty_array(json, "pausedRanges");
    put_no_markers(json);
    free(pid_text);
}

static void put_meta(yajl_gen json, const struct profile *profile)
{
    json_begin_object(json, "meta");
    json_text(json, "importedFrom", "jitspy " JITSPY_VERSION); /* first: output_check knows our files by it */
    json_integer(json, "version", GECKO_VERSION);
    json_integer(json, "preprocessedProfileVersion", PROCESSED_VERSION);
    json_text(json, "product", profile->recording.command);
    json_milliseconds(json, "interval", interval_of(profile));
    json_milliseconds(json, "startTime", profile->recording.date);
    json_integer(json, "processType", 0);
    json_integer(json, "stackwalk", 1);
    json_boolean(json, "symbolicated", true);
    json_boolean(json, "symbolicationNotSupported", true);
    json_boolean(json, "sourceCodeIsNotOnSearchfox", true);
    json_empty_array(json, "markerSchema");
    firefox_put_categories(json, profile);
    json_end_object(json);
}

void firefox_write(FILE *out, const struct profile *profile, const struct tracks *tracks)
{
    yajl_gen json = json_open(out);
    struct hashmap tid_uses = {0};
    json_begin_object(json, NULL);
    put_meta(json, profile);
    json_empty_array(json, "libs");
    uint32_t *stack_rows = firefox_put_shared(json, profile, tracks);
    json_begin_array(json, "threads");
    vec_each (track, &tracks->list) {
        struct timeline_rows rows = lay_out(track, stack_rows, interval_of(profile));
        json_begin_object(json, NULL);
        put_thread(json, profile, track->thread, &tid_uses);
        put_samples(json, &rows);
        json_end_object(json);
        vec_free(&rows);
    }
    json_end_array(json);
    json_end_object(json);
    json_close(json);
    hashmap_free(&tid_uses);
    free(stack_rows);
}
