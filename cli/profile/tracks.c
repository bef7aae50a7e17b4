/* The profile's samples are in order of time already. */
#include "cli/profile/tracks.h"

#include "cli/terminal.h"

static int compare_tracks(const void *left, const void *right)
{
    const struct track *a = left, *b = right;
    return compare_leading_u64(&b->cpu_time, &a->cpu_time)
               ?: (a->thread > b->thread) - (a->thread < b->thread);
}

struct tracks tracks_make(const struct profile *profile, const struct shape *shape)
{
    struct tracks tracks = {.stacks = shape_stacks(profile, shape)};
    struct track *all = zeroed(profile->threads.count, sizeof *all);
    vec_each (sample, &profile->samples) {
        if (!tracks.stacks[sample->stack].depth)
            continue;
        struct track *track = &all[sample->thread];
        track->thread = sample->thread;
        track->cpu_time += sample->state == SAMPLE_RUNNING ? sample->weight : 0;
        must(vec_push(&track->samples, sample));
    }
    for (size_t i = 0; i < profile->threads.count; i++)
        if (all[i].samples.count)
            must(vec_push(&tracks.list, all[i]));
    vec_sort(&tracks.list, compare_tracks);
    free(all);
    return tracks;
}

void tracks_free(struct tracks *tracks)
{
    vec_each (track, &tracks->list)
        vec_free(&track->samples);
    vec_free(&tracks->list);
    free(tracks->stacks);
}
