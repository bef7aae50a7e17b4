/* jitspy inject: gives perf inject a copy of the recording whose markers lead to pruned dumps. */
#include "cli/files.h"
#include "cli/inject/addresses.h"
#include "cli/inject/build_ids.h"
#include "cli/inject/code_folder.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/program.h"
#include "cli/recording/reader.h"
#include "cli/terminal.h"

#include <spawn.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* perf takes a mapping of this name for no dump. */
#define NO_DUMP "/jitspy/no-dump"

struct marker {
    uint32_t pid, named_pid; /* as perf saw it, and as the process itself did */
    const char *path;
    struct contents contents;
    struct pruned_dump dump;
    bool usable;
    char *pruned;
};

struct job {
    const char *input, *output, *dumps;
    struct perf_data data;
    struct markers VEC(struct marker) markers;
    char *folder;
};

static struct marker *find_marker(const struct job *job, uint32_t pid, const char *path)
{
    vec_each (marker, &job->markers)
        if (marker->pid == pid && strcmp(marker->path, path) == 0)
            return marker;
    return NULL;
}

static void find_markers(struct job *job)
{
    for (const struct perf_event_header *record = NULL; (record = perf_data_next(&job->data, record));) {
        struct marker marker = {0};
        marker.path = perf_data_mapped(record, &marker.pid);
        if (marker.path && path_to_pid(marker.path, "jit-", ".dump", &marker.named_pid) &&
            !find_marker(job, marker.pid, marker.path))
            must(vec_push(&job->markers, marker));
    }
}

/* A marker under another pid is a parent's that a fork left behind, or else from a pid namespace. */
static bool is_inherited(const struct job *job, const struct marker *marker)
{
    if (marker->pid == marker->named_pid)
        return false;
    vec_each (other, &job->markers)
        if (other->pid == other->named_pid &&
            (other->pid == marker->pid || !strcmp(other->path, marker->path)))
            return true;
    return false;
}

static void explain_unreadable(const struct marker *marker, const char *path, int error)
{
    const char *advice = "";
    if (error == -EACCES)
        advice = " A dump is private to the user who ran the program: run this as that user, or as root.";
    else if (error == -ENOENT && marker->pid != marker->named_pid)
        advice = " It ran in a container with a pid namespace: copy its dump out, and give --dumps.";
    else if (error == -ENOENT)
        advice = " It was deleted or moved, or is in a container: if you have it, give --dumps.";
    say("the generated code of process %u stays unnamed: cannot read %s: %s.%s", marker->pid, path,
        error == -EBADMSG ? "not a jitdump" : strerror(-error), advice);
}

static void open_dump(const struct job *job, struct marker *marker)
{
    char *path = job->dumps ? format_text("%s/%s", job->dumps, path_leaf(marker->path)) : NULL;
    if (!path || access(path, F_OK) != 0) {
        free(path);
        path = format_text("%s", marker->path);
    }
    int error = contents_map(path, &marker->contents);
    if (!error)
        error = pruned_dump_parse(&marker->dump, marker->contents.bytes, marker->contents.size);
    if (error)
        explain_unreadable(marker, path, error);
    else if (!marker->dump.timeline.header.tsc && !job->data.monotonic)
        fail("%s was recorded without -k mono, so its times cannot be matched with the code's. Record again "
             "with 'perf record -k mono'",
             job->input);
    marker->usable = !error;
    free(path);
}

static void find_addresses(const struct job *job, struct sampled_addresses *out)
{
    struct rangemap code = {0};
    vec_each (marker, &job->markers)
        vec_each (placement, &marker->dump.timeline.placements)
            if (range_size(placement->range))
                must(rangemap_assign(&code, (struct range_entry){.range = placement->range}));
    addresses_find(&job->data, &code, out);
    rangemap_free(&code);
}

/* perf writes a file for each function beside the dump, and two dumps of one pid may number theirs alike. */
static size_t write_pruned(const struct job *job, struct marker *marker)
{
    char *folder = format_text("%s/%td", job->folder, marker - job->markers.items);
    mkdir(folder, 0700);
    marker->pruned = format_text("%s/jit-%u.dump", folder, marker->pid);
    struct bytes bytes = {0};
    size_t functions = pruned_dump_write(&marker->dump, marker->pid, &bytes);
    code_folder_save(marker->pruned, &bytes);
    vec_free(&bytes);
    free(folder);
    return functions;
}

static void prune_dumps(struct job *job)
{
    struct sampled_addresses addresses = {0};
    if (job->data.time_offset)
        find_addresses(job, &addresses);
    size_t kept = 0, all = 0;
    vec_each (marker, &job->markers) {
        if (!marker->usable)
            continue;
        pruned_dump_choose(&marker->dump,
                           job->data.time_offset && !marker->dump.timeline.header.tsc ? &addresses : NULL);
        kept += write_pruned(job, marker);
        all += marker->dump.timeline.loads.count;
    }
    if (all)
        say("injecting %zu of %zu functions, into %s", kept, all, job->folder);
    vec_free(&addresses);
}

static const char *redirect(void *context, uint32_t pid, const char *path)
{
    const struct marker *marker = strstr(path, "/jit-") ? find_marker(context, pid, path) : NULL;
    return !marker ? NULL : marker->pruned ?: NO_DUMP;
}

/* Returns its wait status. */
static int spawn_perf(const char *const *argv)
{
    pid_t pid;
    int status, error = posix_spawnp(&pid, argv[0], NULL, NULL, (char **)argv, environ);
    if (error || waitpid(pid, &status, 0) < 0)
        fail("cannot run perf: %s", strerror(error ?: errno));
    return status;
}

/* perf's cache is off, as the files' build ids are not yet their own. */
static bool run_perf(const struct job *job, const char *input)
{
    const char *argv[] = {"perf", "--buildid-dir", "/dev/null", "inject",    "--jit", "-f",
                          "-i",   input,           "-o",        job->output, NULL};
    if (!spawn_perf(argv))
        return true;
    say("perf inject failed. Unless it said why: it needs a recording made with -k mono, every dump in its "
        "place, and a perf built with libelf. A dump stamped by the TSC fails where perf cannot convert "
        "that");
    return false;
}

/* perf archive takes the files from the cache. */
static bool cache_files(const struct job *job)
{
    struct bytes paths = {0};
    int error = build_ids_renew(job->output, job->folder, &paths);
    if (error)
        say("cannot set the build ids in %s: %s", job->output, strerror(-error));
    if (!error && paths.count) {
        char *list = format_text("%s/" CODE_FOLDER_LIST, job->folder),
             *address = format_text("file://%s", list);
        code_folder_save(list, &paths);
        spawn_perf((const char *[]){"perf", "buildid-cache", "--add", address, NULL});
        unlink(list);
        free(address);
        free(list);
    }
    vec_free(&paths);
    return !error;
}

static bool inject_pruned(struct job *job)
{
    if (job->data.truncated)
        say("%s is truncated, or perf was killed while writing it: using the records that are whole",
            job->input);
    find_markers(job);
    if (!job->markers.count)
        say("no process in %s mapped a jitdump: was the library in LD_PRELOAD, and was code generated?",
            job->input);
    size_t usable = 0;
    vec_each (marker, &job->markers) {
        if (!is_inherited(job, marker))
            open_dump(job, marker);
        usable += marker->usable;
    }
    if (job->markers.count && !usable)
        return false;
    job->folder = code_folder_create(job->output);
    prune_dumps(job);

    char *copy = format_text("%s/" CODE_FOLDER_INPUT, job->folder);
    FILE *out = output_create(copy);
    perf_data_copy(&job->data, out, redirect, job);
    output_finish(out, copy);
    bool done = run_perf(job, copy) && cache_files(job);
    unlink(copy);
    free(copy);
    if (!done || !usable)
        code_folder_clear(job->folder);
    return done;
}

/* perf moves an earlier output to FILE.old, over what is there, and we replace FILE.jit. */
static void check_output(const struct job *job)
{
    if (path_is_within(job->input, job->output))
        misuse("the output must be another file than the input");
    static const char *const suffixes[] = {".old", CODE_FOLDER_SUFFIX};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        char *replaced = format_text("%s%s", job->output, suffixes[i]);
        if (path_is_within(job->input, replaced))
            misuse("writing %s replaces %s, and with it the input: write to another file", job->output,
                   replaced);
        free(replaced);
    }
    output_check(job->output);
    char *old = format_text("%s.old", job->output);
    if (output_would_replace(job->output))
        output_check(old);
    free(old);
}

static void job_free(struct job *job)
{
    vec_each (marker, &job->markers) {
        pruned_dump_free(&marker->dump);
        contents_free(&marker->contents);
        free(marker->pruned);
    }
    vec_free(&job->markers);
    free(job->folder);
}

static int run(int argc, char **argv)
{
    struct job job = {.input = "perf.data"};
    const struct option_row rows[] = {
        {'i', "input", OPTION_TEXT, &job.input, "FILE", "what perf record wrote (default: perf.data)"},
        {'o', "output", OPTION_TEXT, &job.output, "FILE", "for perf report; the code goes to FILE.jit/"},
        {0, "dumps", OPTION_TEXT, &job.dumps, "DIR", "look here first for the jit-<pid>.dump files"},
        {0},
    };
    options_parse(&inject_command, rows, argc, argv);
    if (is_recording(job.input))
        fail("%s is a recording of 'jitspy record', which needs no inject: 'jitspy report -i %s' reads it",
             job.input, job.input);
    if (!job.output)
        misuse("an output file is needed: give -o FILE");
    check_output(&job);

    struct contents contents = {0};
    int error = contents_map(job.input, &contents);
    if (error && error != -EISDIR)
        fail("cannot read %s: %s%s", job.input, strerror(-error),
             error == -EACCES ? ". It is private to the user who ran perf record" : "");
    /* perf record --threads writes a folder. */
    error = error ? -ENOTSUP : perf_data_parse(contents.bytes, contents.size, &job.data);
    if (error == -EBADMSG)
        fail("%s is not a file that perf record wrote", job.input);
    char *perf = program_find("perf");
    if (!perf)
        fail("perf is not installed. Install it, or use 'jitspy record', which needs none");
    free(perf);
    if (error)
        say("%s is compressed, piped, a folder or holds a trace, so perf injects all functions", job.input);
    bool done = error ? run_perf(&job, job.input) : inject_pruned(&job);
    job_free(&job);
    contents_free(&contents);
    return !done;
}

const struct command inject_command = {
    .name = "inject",
    .summary = "Run perf inject on just the generated code that was sampled",
    .details = "Gives the report of 'perf inject --jit' in a fraction of its time and space, and says why\n"
               "where that would fail in silence.\n",
    .examples = "  LD_PRELOAD=libjitspy.so perf record -k mono -g luajit app.lua\n"
                "  jitspy inject -i perf.data -o jit.data\n"
                "  perf report -i jit.data\n",
    .run = run,
};
