/* Copies into a recording what its samples need from outside it, and sums it up. */
#include "cli/record/seal.h"

#include "cli/profile/advice.h"
#include "cli/profile/sources.h"
#include "cli/record/held_files.h"
#include "cli/terminal.h"
#include "jitdump.h"

#include <sys/stat.h>
#include <unistd.h>

/* Under jit/, for what the processes wrote themselves: a dump of ours may have the same name. */
#define HOST_FOLDER RECORDING_JIT "/host"

/* A file's time comes from a clock that moves once a tick. */
#define CLOCK_TICK (10 * MILLISECOND)

/* A file in /tmp may be another user's, or be left from an earlier process with that pid. */
static bool is_from_this_run(const struct recording *recording, const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           (status.st_uid == geteuid() || geteuid() == 0) &&
           nanoseconds(status.st_mtim) + CLOCK_TICK >= recording->run_date;
}

static void copy_in(struct recording *recording, const char *path)
{
    struct contents contents;
    if (!is_from_this_run(recording, path) || contents_map(path, &contents) != 0)
        return;
    char *folder = format_text("%s/" HOST_FOLDER, recording->path);
    char *copy = format_text("%s/%s", folder, path_leaf(path));
    mkdir(folder, 0700);
    int error = contents_save(copy, contents.bytes, contents.size);
    if (!error)
        recording_add_jit_file(recording, copy);
    else if (error != -EEXIST)
        say("cannot copy %s into the recording: %s", path, strerror(-error));
    contents_free(&contents);
    free(copy);
    free(folder);
}

static void copy_host_dumps(struct recording *recording)
{
    char *folder = realpath(recording->path, NULL);
    char *inside = format_text("%s/", folder ? folder : recording->path);
    vec_each (entry, &recording->timeline) {
        const char *path = entry->event->kind == EVENT_MAPPING ? event_body(entry->event).text : "";
        uint32_t pid;
        if (path_to_pid(path, "jit-", ".dump", &pid) && strncmp(path, inside, strlen(inside)) != 0)
            copy_in(recording, path);
    }
    free(inside);
    free(folder);
}

static bool holds_records(const struct jit_file *dump)
{
    return dump->contents.size > JITDUMP_HEADER_SIZE + JITDUMP_PREFIX_SIZE;
}

/* A map has no times, so it serves only a process whose dumps tell nothing. */
static void copy_host_maps(struct recording *recording)
{
    struct intern served = {0};
    uint32_t pid;
    vec_each (file, &recording->jit_files)
        if (holds_records(file) && path_to_pid(file->path, "jit-", ".dump", &pid))
            intern_add(&served, &pid, sizeof pid);
    vec_each (entry, &recording->timeline) {
        uint32_t known = intern_count(&served);
        pid = entry->event->pid;
        if (!event_is_sample(entry->event) || intern_add(&served, &pid, sizeof pid) != known)
            continue;
        char *path = format_text("/tmp/perf-%u.map", pid);
        copy_in(recording, path);
        free(path);
    }
    intern_free(&served);
}

static int store_symbols(const struct profile *profile, bool with_source)
{
    struct bytes symbols = {0};
    objects_store(&profile->symbolizer.objects, &symbols);
    sources_store(profile, with_source, &symbols);
    char *path = format_text("%s/" RECORDING_SYMBOLS, profile->recording.path);
    int error = contents_save(path, symbols.items, symbols.count);
    if (error)
        say("cannot write %s: %s; native code will have names on this machine only", path, strerror(-error));
    free(path);
    vec_free(&symbols);
    return error;
}

static void sum_up(const struct profile *profile)
{
    const char *path = profile->recording.path;
    char *quoted = format_text(strpbrk(path, " \"$&()*;<>?\\`|") ? " -i '%s'" : " -i %s", path);
    say("%zu samples, %.2f s of %s, in %s. Next: jitspy report%s", profile->samples.count,
        (double)profile->weight / SECOND, profile_time_name(profile), path,
        strcmp(path, RECORDING_DEFAULT) == 0 ? "" : quoted);
    free(quoted);
    profile_advise_on_samples(profile);
}

int recording_seal(const char *path, bool with_source, bool quiet)
{
    struct profile profile = {0};
    int error = recording_open(&profile.recording, path);
    if (!error) {
        profile.recording.made_here = true;
        profile.recording.open_file = held_file_open;
        copy_host_dumps(&profile.recording);
        copy_host_maps(&profile.recording);
        error = profile_build(&profile, &(struct profile_request){.with_code = true});
    }
    if (!error) {
        error = store_symbols(&profile, with_source);
        if (!quiet)
            sum_up(&profile);
    }
    profile_close(&profile);
    return error;
}
