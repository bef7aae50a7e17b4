/* Questions to a profile that has been built. */
#include "cli/profile/profile.h"

#include "cli/terminal.h"

void profile_close(struct profile *profile)
{
    vec_free(&profile->processes);
    vec_free(&profile->threads);
    vec_free(&profile->samples);
    free(profile->stack_amounts);
    intern_free(&profile->names);
    intern_free(&profile->stacks);
    if (profile->lender) {
        *profile->lender = profile->symbolizer.objects;
        profile->symbolizer.objects = (struct native_objects){0};
    }
    symbolizer_close(&profile->symbolizer);
    recording_close(&profile->recording);
}

bool *profile_match(const struct profile *profile, const char *text)
{
    const struct symbolizer *symbolizer = &profile->symbolizer;
    struct name_fields fields = {0};
    bool *matches = functions_match(&symbolizer->functions, text);
    if (!matches && runtimes_split_name(&symbolizer->names.runtimes, text, &fields))
        matches = functions_match(&symbolizer->functions, (const char *)fields.name.items);
    vec_free(&fields.name);
    if (!matches)
        fail("no function in %s matches '%s'; 'jitspy report' lists them", profile->recording.path, text);
    return matches;
}

const char *profile_time_name(const struct profile *profile)
{
    return !profile->waiting                     ? "CPU time"
           : profile->waiting == profile->weight ? "waiting time"
                                                 : "wall-clock time";
}

struct call_stack profile_stack(const struct profile *profile, uint32_t id)
{
    size_t size;
    const uint32_t *frames = intern_key(&profile->stacks, id, &size);
    return (struct call_stack){frames, size / sizeof *frames};
}

const char *profile_process_name(const struct profile *profile, uint32_t process)
{
    return intern_key(&profile->names, profile->processes.items[process].name, NULL);
}

const char *profile_thread_name(const struct profile *profile, uint32_t thread)
{
    const struct profile_thread *own = &profile->threads.items[thread];
    return own->name == NO_ID ? profile_process_name(profile, own->process)
                              : intern_key(&profile->names, own->name, NULL);
}

static size_t innermost_source(const struct profile *profile, struct call_stack stack)
{
    for (size_t i = 0; i < stack.depth; i++)
        if (*profile_function(profile, stack_function(profile, stack, i))->file)
            return i;
    return 0;
}

struct time_spent *profile_tally_frames(const struct profile *profile, const uint32_t *group_of, size_t count,
                                        enum self_rule rule)
{
    struct time_spent *tallies = zeroed(count, sizeof *tallies);
    uint32_t *counted_in = zeroed(count, sizeof *counted_in); /* the last stack, plus 1 */
    for (uint32_t id = 0; id < intern_count(&profile->stacks); id++) {
        struct call_stack stack = profile_stack(profile, id);
        size_t self = rule == SELF_INNERMOST ? 0 : innermost_source(profile, stack);
        for (size_t i = 0; i < stack.depth; i++) {
            uint32_t group = group_of[stack.frames[i]];
            if (i == self)
                amount_add(&tallies[group].self, profile->stack_amounts[id]);
            if (counted_in[group] != id + 1)
                amount_add(&tallies[group].total, profile->stack_amounts[id]);
            counted_in[group] = id + 1;
        }
    }
    free(counted_in);
    return tallies;
}

struct time_spent *profile_tally(const struct profile *profile, const uint32_t *group_of, size_t count)
{
    uint32_t *groups = zeroed(profile_frame_count(profile), sizeof *groups);
    for (uint32_t id = 0; id < profile_frame_count(profile); id++) {
        uint32_t function = profile_frame(profile, id)->function;
        groups[id] = group_of ? group_of[function] : function;
    }
    struct time_spent *tallies = profile_tally_frames(profile, groups, count, SELF_INNERMOST);
    free(groups);
    return tallies;
}
