/* Opens the recording that a command reads. */
#include "cli/commands/input.h"

#include "cli/terminal.h"

static void explain_emptiness(const struct profile *profile, const struct profile_request *request)
{
    const char *path = profile->recording.path;
    if (request->time == TIME_WAITING)
        say("no waiting time in %s is selected; only 'jitspy record --wall' samples it", path);
    else if (request->process || request->thread)
        say("no sample in %s is selected; 'jitspy report --by thread' lists its threads", path);
    else if (request->from || request->to)
        say("no sample in %s lies in that window; the recording lasts %.2f s", path,
            seconds_of(profile->duration));
    else if (profile->recording.error || !profile->recording.finished)
        say("%s has no samples", path);
    else
        say("%s has no samples: the command used too little CPU time. Run it for longer.", path);
}

void input_load(const struct input *input, struct profile *profile)
{
    const struct profile_request *request = &input->request;
    if (request->to && request->to <= request->from)
        misuse("--to must be later than --from");
    *profile = (struct profile){0};
    struct recording *recording = &profile->recording;
    if (recording_open(recording, input->path ? input->path : RECORDING_DEFAULT) != 0)
        exit(1);
    if (!recording->finished)
        say("%s is unfinished: it has no " RECORDING_SYMBOLS " file, so native code %s", recording->path,
            recording->made_here ? "is named from this machine's files" : "has no names");
    if (profile_build(profile, request) != 0)
        exit(1);
    if (!profile->samples.count)
        explain_emptiness(profile, request);
}

void input_close(struct input *input, struct profile *profile)
{
    profile_close(profile);
    vec_free(&input->request.hints);
}
