/* speedscope merges nothing by name, so its frame is our function. It has no clock either: samples follow
 * each other, each as wide as its weight. */
#include "cli/formats/speedscope.h"

#include "cli/formats/json.h"

/* Neighbours with one stack become one sample. Returns the end of those from `at` on. */
static size_t end_of_run(const struct track *track, size_t at, uint64_t *weight)
{
    size_t end = at;
    for (*weight = 0;
         end < track->samples.count && track->samples.items[end]->stack == track->samples.items[at]->stack;)
        *weight += track->samples.items[end++]->weight;
    return end;
}

static void put_name(yajl_gen json, const struct profile *profile, uint32_t id)
{
    const struct profile_thread *thread = &profile->threads.items[id];
    char *name = format_text("%s %u: %s %u", profile_process_name(profile, thread->process),
                             profile->processes.items[thread->process].pid, profile_thread_name(profile, id),
                             thread->tid);
    json_text(json, "name", name);
    free(name);
}

static void put_track(yajl_gen json, const struct profile *profile, const struct call_stack *stacks,
                      const struct track *track)
{
    uint64_t weight, total = 0;
    json_begin_object(json, NULL);
    json_text(json, "type", "sampled");
    put_name(json, profile, track->thread);
    json_text(json, "unit", "milliseconds");
    json_begin_array(json, "samples");
    for (size_t at = 0; at < track->samples.count; at = end_of_run(track, at, &weight)) {
        struct call_stack stack = stacks[track->samples.items[at]->stack];
        json_begin_array(json, NULL);
        for (size_t depth = stack.depth; depth--;)
            json_integer(json, NULL, stack_function(profile, stack, depth));
        json_end_array(json);
    }
    json_end_array(json);
    json_begin_array(json, "weights");
    for (size_t at = 0; at < track->samples.count; total += weight) {
        at = end_of_run(track, at, &weight);
        json_milliseconds(json, NULL, weight);
    }
    json_end_array(json);
    json_integer(json, "startValue", 0);
    json_milliseconds(json, "endValue", total);
    json_end_object(json);
}

static void put_function(yajl_gen json, const struct profile_function *function)
{
    json_begin_object(json, NULL);
    json_text(json, "name", function->name);
    json_text(json, "file", *function->file ? function->file : function->origin);
    if (function->first_line)
        json_integer(json, "line", function->first_line);
    json_end_object(json);
}

void speedscope_write(FILE *out, const struct profile *profile, const struct tracks *tracks)
{
    yajl_gen json = json_open(out);
    json_begin_object(json, NULL);
    json_text(json, "exporter", "jitspy@" JITSPY_VERSION); /* first: output_check knows our files by it */
    json_text(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    json_text(json, "name", profile->recording.command);
    json_begin_object(json, "shared");
    json_begin_array(json, "frames");
    for (uint32_t id = 0; id < profile_function_count(profile); id++)
        put_function(json, profile_function(profile, id));
    json_end_array(json);
    json_end_object(json);
    json_begin_array(json, "profiles");
    vec_each (track, &tracks->list)
        put_track(json, profile, tracks->stacks, track);
    json_end_array(json);
    json_end_object(json);
    json_close(json);
}
