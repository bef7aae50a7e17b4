/* Reads a recording's folder, and tells the user what else a path turned out to be. */
#include "cli/recording/reader.h"

#include "cli/terminal.h"
#include "jitdump.h"
#include "name.h"

#include <dirent.h>
#include <inttypes.h>
#include <sys/stat.h>

enum { JIT_FOLDER_DEPTH = 4, PROGRESS_STEP = 1 << 14 };

static int map_member(const struct recording *recording, const char *name, struct contents *out)
{
    char *path = format_text("%s/%s", recording->path, name);
    int error = contents_map(path, out);
    free(path);
    return error;
}

bool is_recording(const char *path)
{
    char *name = format_text("%s/" RECORDING_MANIFEST, path);
    struct contents manifest;
    bool found = contents_map(name, &manifest) == 0 && manifest.size > strlen(RECORDING_TITLE) &&
                 memcmp(manifest.bytes, RECORDING_TITLE, strlen(RECORDING_TITLE)) == 0;
    contents_free(&manifest);
    free(name);
    return found;
}

static void explain_file(const char *path)
{
    struct contents file;
    struct jitdump_header header;
    contents_map(path, &file);
    if (file.size >= 8 && memcmp(file.bytes, "PERFILE2", 8) == 0)
        say("%s is perf's own file, not a recording.\n"
            "To read it, name its generated code with 'jitspy inject', and give the result to 'perf "
            "report'.\n"
            "For jitspy's own views, run the program again with 'jitspy record -- COMMAND'.",
            path);
    else if (file.size && jitdump_read_header(file.bytes, file.size, &header) > 0)
        say("%s is a jitdump, not a recording: 'jitspy inspect' lists it", path);
    else
        say("%s is not a recording, which is a folder that 'jitspy record' makes", path);
    contents_free(&file);
}

static void explain_failure(const char *path, int error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        say("cannot open the recording %s: %s%s", path, strerror(errno),
            errno == ENOENT ? "\nMake one with 'jitspy record -- COMMAND'." : "");
    else if (!S_ISDIR(status.st_mode))
        explain_file(path);
    else if (error == -ENOENT)
        say("%s is not a recording: it has no " RECORDING_MANIFEST, path);
    else
        say("cannot read %s/" RECORDING_MANIFEST ": %s", path, strerror(-error));
}

bool path_to_pid(const char *path, const char *prefix, const char *suffix, uint32_t *pid)
{
    const char *leaf = path_leaf(path);
    if (strncmp(leaf, prefix, strlen(prefix)) != 0)
        return false;
    const char *number = leaf + strlen(prefix);
    size_t digits = strspn(number, "0123456789");
    *pid = strtoul(number, NULL, 10);
    return digits && strcmp(number + digits, suffix) == 0;
}

void recording_add_jit_file(struct recording *recording, const char *path)
{
    struct contents contents;
    int error = contents_map(path, &contents);
    if (error)
        say("cannot read %s: %s; its code will have no names", path, strerror(-error));
    else
        must(vec_push(&recording->jit_files, (struct jit_file){format_text("%s", path), contents}));
}

static void add_jit_folder(struct recording *recording, const char *folder, int depth)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        char *path = format_text("%s/%s", folder, entries[i]->d_name);
        uint32_t pid;
        if (path_to_pid(path, "jit-", ".dump", &pid) || path_to_pid(path, "perf-", ".map", &pid))
            recording_add_jit_file(recording, path);
        else if (depth && entries[i]->d_name[strspn(entries[i]->d_name, ".")])
            add_jit_folder(recording, path, depth - 1);
        free(path);
        free(entries[i]);
    }
    free(entries);
}

int recording_open(struct recording *recording, const char *path)
{
    *recording = (struct recording){.path = format_text("%s", path)};
    int error = map_member(recording, RECORDING_MANIFEST, &recording->manifest);
    if (error) {
        explain_failure(path, error);
        return error;
    }
    int unreadable = map_member(recording, RECORDING_EVENTS, &recording->events);
    recording->finished = map_member(recording, RECORDING_SYMBOLS, &recording->symbols) == 0;
    error = recording_parse(recording);
    if (error)
        return error;
    if (unreadable) {
        say("cannot read %s/" RECORDING_EVENTS ": %s", path, strerror(-unreadable));
        return unreadable;
    }
    char *folder = format_text("%s/" RECORDING_JIT, path);
    add_jit_folder(recording, folder, JIT_FOLDER_DEPTH);
    free(folder);
    return 0;
}

/* The clean rest of the manifest's line that starts with `key`, or "". The caller frees it. */
static char *manifest_text(const struct recording *recording, const char *key)
{
    struct text rest = {(const char *)recording->manifest.bytes, recording->manifest.size}, line;
    struct text value = text_of("");
    size_t length = strlen(key);
    while (rest.size && text_next_line(&rest, &line))
        if (line.size >= length && memcmp(line.at, key, length) == 0)
            value = (struct text){line.at + length, line.size - length};
    struct bytes clean = {0};
    must(name_clean(&clean, value));
    return (char *)clean.items;
}

static uint64_t manifest_number(const struct recording *recording, const char *key)
{
    char *text = manifest_text(recording, key);
    uint64_t number = strtoull(text, NULL, 10);
    free(text);
    return number;
}

static int parse_manifest(struct recording *recording)
{
    uint64_t version = manifest_number(recording, RECORDING_TITLE);
    if (!version) {
        say("%s is not a recording: its " RECORDING_MANIFEST " is damaged, or another program's",
            recording->path);
        return -EBADMSG;
    }
    if (version > RECORDING_VERSION) {
        say("%s is a recording of version %" PRIu64 ", and this jitspy reads up to version %d: upgrade it",
            recording->path, version, RECORDING_VERSION);
        return -ENOTSUP;
    }
    recording->command = manifest_text(recording, "command ");
    recording->sampler = manifest_text(recording, "sampler ");
    recording->machine = manifest_number(recording, "machine ");
    recording->frequency = manifest_number(recording, "frequency ");
    recording->start = manifest_number(recording, "start ");
    recording->date = manifest_number(recording, "date ");
    recording->error = (int)manifest_number(recording, "error ");
    if (recording->error)
        say("%s lacks its end, which could not be written: %s", recording->path, strerror(recording->error));
    char *boot = manifest_text(recording, "boot ");
    recording->made_here = *boot && strcmp(boot, boot_id()) == 0;
    free(boot);
    return 0;
}

static int compare_events(const void *left, const void *right)
{
    const struct timed_event *a = left, *b = right;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    int order = event_is_sample(a->event) - event_is_sample(b->event);
    return order ? order : (a->event > b->event) - (a->event < b->event);
}

static void add_function(struct recording *recording, struct event_body body)
{
    struct source_function function = {.name = body.text,
                                       .first_line = body.words[0],
                                       .role = body.words[1] == ROLE_PLUMBING ? ROLE_PLUMBING : ROLE_PROGRAM,
                                       .certainty = MIN(body.words[2], CERTAINTY_FINGERPRINT)};
    function.file = event_take_text(&body);
    function.language = event_take_text(&body);
    must(vec_push(&recording->functions, function));
}

static void add_frame(struct recording *recording, struct event_body body)
{
    struct source_frame frame = {
        .address = body.words[0],
        .function = body.words[1] <= recording->functions.count ? body.words[1] : FUNCTION_BY_ADDRESS,
        .line = body.words[2],
        .execution = body.words[3] <= EXECUTION_INLINED ? body.words[3] : EXECUTION_NATIVE,
        .is_plumbing = body.words[4] == ROLE_PLUMBING,
        .tier = body.text,
    };
    must(vec_push(&recording->frames, frame));
}

/* Returns whether the event belongs in the timeline. */
static bool take_event(struct recording *recording, const struct recording_event *event)
{
    if (event->kind == EVENT_DROPPED)
        recording->dropped += event_body(event).words[0];
    else if (event->kind == EVENT_FUNCTION)
        add_function(recording, event_body(event));
    else if (event->kind == EVENT_FRAME)
        add_frame(recording, event_body(event));
    else
        return true;
    return false;
}

void recording_read_stack(const struct recording *recording, const struct recording_event *sample,
                          struct recorded_stack *stack)
{
    struct event_body body = event_body(sample);
    bool is_old = sample->kind == EVENT_ADDRESSES;
    const uint32_t *numbers = (const uint32_t *)body.rest;
    uint64_t flags = is_old ? 0 : body.words[1];
    size_t depth = is_old ? body.count - 1 : MIN(body.words[2], body.rest_size / sizeof *numbers);
    stack->weight = body.words[0];
    stack->state = flags & SAMPLE_FLAG_WAITING ? SAMPLE_WAITING : SAMPLE_RUNNING;
    stack->is_cut = flags & SAMPLE_FLAG_CUT || depth > RECORDING_MAX_DEPTH;
    stack->depth = MAX(MIN(depth, RECORDING_MAX_DEPTH), 1);
    for (size_t i = 0; i < stack->depth; i++) {
        if (!is_old && i < depth && numbers[i] < recording->frames.count) {
            stack->frames[i] = &recording->frames.items[numbers[i]];
        } else {
            stack->by_address[i] = (struct source_frame){.address = is_old ? body.words[1 + i] : 0};
            stack->frames[i] = &stack->by_address[i];
        }
    }
}

static void parse_events(struct recording *recording)
{
    struct timed_events *timeline = &recording->timeline;
    size_t offset = 0, size = recording->events.size;
    bool sorted = true;
    for (const struct recording_event *event; (event = event_next(recording->events.bytes, size, &offset));) {
        if (!take_event(recording, event))
            continue;
        must(vec_push(timeline, (struct timed_event){event->time, event}));
        struct timed_event *last = &timeline->items[timeline->count - 1];
        sorted = sorted && (timeline->count == 1 || compare_events(last - 1, last) < 0);
        if (timeline->count % PROGRESS_STEP == 0)
            progress("Reading samples", offset, size);
    }
    if (offset < size && !recording->error)
        say("%s/" RECORDING_EVENTS " is truncated or damaged at byte %zu of %zu; using what comes before",
            recording->path, offset, size);
    if (!sorted)
        qsort(timeline->items, timeline->count, sizeof *timeline->items, compare_events);
}

int recording_parse(struct recording *recording)
{
    int error = parse_manifest(recording);
    if (!error)
        parse_events(recording);
    return error;
}

void recording_close(struct recording *recording)
{
    vec_each (file, &recording->jit_files) {
        free(file->path);
        contents_free(&file->contents);
    }
    vec_free(&recording->jit_files);
    vec_free(&recording->timeline);
    vec_free(&recording->functions);
    vec_free(&recording->frames);
    contents_free(&recording->manifest);
    contents_free(&recording->events);
    contents_free(&recording->symbols);
    free(recording->command);
    free(recording->sampler);
    free(recording->path);
}
