/* Reads a recording's folder, and tells the user what else a path turned out to be. */
#include "cli/recording/reader.h"

#include "cli/recording/segments.h"
#include "cli/terminal.h"
#include "jitdump.h"
#include "name.h"

#include <dirent.h>
#include <inttypes.h>
#include <sys/file.h>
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

static void lock(struct recording *recording)
{
    char *path = format_text("%s/" RECORDING_MANIFEST, recording->path);
    /* Over NFS, only a writer gets an exclusive lock. */
    if ((recording->lock = fopen(path, "r+e") ?: fopen(path, "re")))
        flock(fileno(recording->lock), LOCK_SH);
    free(path);
}

bool recording_exclude_readers(const struct recording *recording)
{
    return !recording->lock || flock(fileno(recording->lock), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

void recording_unlock(struct recording *recording)
{
    if (recording->lock)
        fclose(recording->lock);
    recording->lock = NULL;
}

/* Before the history, which then has all that their samples need. */
static void map_segments(struct recording *recording)
{
    struct segments segments = segments_list(recording->path);
    if (segments.count) {
        vec_free(&segments);
        lock(recording);
        segments = segments_list(recording->path);
    }
    for (size_t i = 0; recording->cutoff != NEVER && i < segments.count; i++) {
        if (i + 1 < segments.count && segments.items[i + 1].start <= recording->cutoff)
            continue;
        char *path = segment_path(recording->path, segments.items[i].start);
        struct contents contents;
        int error = contents_map(path, &contents);
        if (error)
            say("cannot read %s: %s", path, strerror(-error));
        else
            must(vec_push(&recording->segments, contents));
        free(path);
    }
    vec_free(&segments);
}

int recording_open(struct recording *recording, const char *path)
{
    return recording_open_since(recording, path, 0);
}

int recording_open_since(struct recording *recording, const char *path, uint64_t since)
{
    *recording = (struct recording){.path = format_text("%s", path), .cutoff = since};
    int error = map_member(recording, RECORDING_MANIFEST, &recording->manifest);
    if (error) {
        explain_failure(path, error);
        return error;
    }
    map_segments(recording);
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
    recording->run_date = recording->date = manifest_number(recording, "date ");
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
    uint64_t function = body.words[1] - recording->functions_dropped;
    struct source_frame frame = {
        .address = body.words[0],
        .function = function <= recording->functions.count ? function : FUNCTION_BY_ADDRESS,
        .line = body.words[2],
        .execution = body.words[3] <= EXECUTION_INLINED ? body.words[3] : EXECUTION_NATIVE,
        .is_plumbing = body.words[4] & FRAME_FLAG_PLUMBING,
        .has_guessed_caller = body.words[4] & FRAME_FLAG_GUESSED_CALLER,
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
    else if (event->kind == EVENT_CUTOFF)
        recording->cutoff = MAX(recording->cutoff, event->time);
    else
        return event->kind != EVENT_SEGMENT && (event->time >= recording->cutoff || !event_is_sample(event));
    return false;
}

/* Returns false if a segment is missing before this one, so that its numbers would mean other frames. */
static bool continue_numbers(struct recording *recording, struct event_body segment)
{
    if (!recording->functions.count && !recording->frames.count) {
        recording->functions_dropped = segment.words[0];
        recording->frames_dropped = segment.words[1];
    }
    return segment.words[0] == recording->functions_dropped + recording->functions.count &&
           segment.words[1] == (uint32_t)(recording->frames_dropped + recording->frames.count);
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
        uint32_t number = !is_old && i < depth ? numbers[i] - recording->frames_dropped : UINT32_MAX;
        if (number < recording->frames.count) {
            stack->frames[i] = &recording->frames.items[number];
        } else {
            stack->by_address[i] = (struct source_frame){.address = is_old ? body.words[1 + i] : 0};
            stack->frames[i] = &stack->by_address[i];
        }
    }
}

/* Returns how many bytes it could take. */
static size_t parse_file(struct recording *recording, struct contents file)
{
    struct timed_events *timeline = &recording->timeline;
    size_t offset = 0;
    for (const struct recording_event *event; (event = event_next(file.bytes, file.size, &offset));) {
        if (event->kind == EVENT_SEGMENT && !continue_numbers(recording, event_body(event)))
            return offset - event->size;
        if (!take_event(recording, event))
            continue;
        must(vec_push(timeline, (struct timed_event){event->time, event}));
        if (timeline->count % PROGRESS_STEP == 0)
            progress("Reading samples", offset, file.size);
    }
    return offset;
}

static void sort_timeline(struct timed_events *timeline)
{
    for (size_t i = 1; i < timeline->count; i++)
        if (compare_events(&timeline->items[i - 1], &timeline->items[i]) > 0) {
            qsort(timeline->items, timeline->count, sizeof *timeline->items, compare_events);
            return;
        }
}

static void parse_events(struct recording *recording)
{
    size_t size = recording->events.size, taken = parse_file(recording, recording->events);
    if (taken < size && !recording->error)
        say("%s/" RECORDING_EVENTS " is truncated or damaged at byte %zu of %zu; using what comes before",
            recording->path, taken, size);
    /* The last one may be growing. */
    for (size_t i = 0; i < recording->segments.count; i++) {
        struct contents segment = recording->segments.items[i];
        taken = parse_file(recording, segment);
        if (taken < segment.size && (!taken || i + 1 < recording->segments.count)) {
            say("a file in %s/" RECORDING_SEGMENTS " is missing or damaged; using what comes before",
                recording->path);
            break;
        }
    }
    sort_timeline(&recording->timeline);
    if (recording->cutoff > recording->start) {
        recording->date += recording->cutoff - recording->start;
        recording->start = recording->cutoff;
    }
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
    vec_each (segment, &recording->segments)
        contents_free(segment);
    vec_free(&recording->segments);
    recording_unlock(recording);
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
