/* Creates a recording's folder and appends its events. */
#include "cli/recording/writer.h"

#include "cli/files.h"
#include "cli/intern.h"
#include "cli/recording/folder.h"
#include "cli/recording/function_numbers.h"
#include "cli/recording/segments.h"
#include "cli/terminal.h"

#include <elf.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#if defined(__x86_64__)
#define OWN_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define OWN_MACHINE EM_AARCH64
#else
#define OWN_MACHINE EM_NONE
#endif

/* A JIT makes new addresses for ever. Beyond so many, frames are forgotten, and written again when they come.
 */
enum { FRAMES_REMEMBERED = 1 << 18 };

/* Nearly all frames of a stack were in a recent one. Encoding each cost as much as unwinding it. */
enum { RECENT_BITS = 12, RECENT_TIER_SIZE = 24 };

struct recent_frame {
    struct source_frame frame; /* less its tier */
    char tier[RECENT_TIER_SIZE];
    uint32_t number; /* plus 1 */
};

struct recording_writer {
    struct recording_folder folder;
    char *jit;              /* absolute */
    FILE *events, *samples; /* one file, unless the second is a segment */
    struct bytes event, key;
    struct function_numbers functions;
    uint64_t functions_written, functions_before_segment;
    struct intern frames;
    uint32_t frames_forgotten;
    struct recent_frame recent[1 << RECENT_BITS];
    uint64_t size;
    int error;
};

/* The manifest's line for an errno has a fixed place and width, so that it can be filled in on a full disk.
 */
#define MANIFEST_START RECORDING_TITLE "%d\nerror %03d\n"

static int write_manifest(const char *folder, const struct recording_setup *setup)
{
    struct bytes text = {0};
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    must(bytes_printf(&text,
                      MANIFEST_START "writer jitspy " JITSPY_VERSION "\nmachine %d\nsampler %s\n"
                                     "frequency %u\nstart %" PRIu64 "\ndate %" PRIu64 "\nboot %s\ncommand",
                      RECORDING_VERSION, 0, OWN_MACHINE, setup->sampler, setup->frequency, monotonic_now(),
                      nanoseconds(wall), boot_id()));
    size_t command = text.count;
    for (char *const *word = setup->argv; *word; word++)
        must(bytes_printf(&text, " %s", *word));
    for (size_t i = command; i < text.count; i++)
        text.items[i] = MAX(text.items[i], ' ');
    must(bytes_printf(&text, "\n"));
    char *path = format_text("%s/" RECORDING_MANIFEST, folder);
    int error = contents_save(path, text.items, text.count);
    free(path);
    vec_free(&text);
    return error;
}

static void note_error(const struct recording_writer *writer)
{
    char *path = format_text("%s/" RECORDING_MANIFEST, writer->folder.path);
    FILE *manifest = fopen(path, "r+e");
    if (manifest) {
        fprintf(manifest, MANIFEST_START, RECORDING_VERSION, -writer->error);
        fclose(manifest);
    }
    free(path);
}

static void check_write(struct recording_writer *writer, bool succeeded)
{
    if (succeeded || writer->error)
        return;
    writer->error = -errno;
    note_error(writer);
}

static int create_files(struct recording_writer *writer, const struct recording_setup *setup)
{
    int error = write_manifest(writer->folder.path, setup);
    writer->jit = format_text("%s/" RECORDING_JIT, writer->folder.path);
    char *events = format_text("%s/" RECORDING_EVENTS, writer->folder.path);
    if (!error && ((mkdir(writer->jit, 0700) != 0 && errno != EEXIST) ||
                   !(writer->samples = writer->events = file_create(events))))
        error = -errno;
    free(events);
    if (error)
        say("cannot create the recording %s: %s", writer->folder.name, strerror(-error));
    return error;
}

static void writer_free(struct recording_writer *writer)
{
    recording_folder_close(&writer->folder);
    free(writer->jit);
    vec_free(&writer->event);
    vec_free(&writer->key);
    function_numbers_free(&writer->functions);
    intern_free(&writer->frames);
    free(writer);
}

void recording_keep(struct recording_writer *writer)
{
    recording_folder_keep(&writer->folder);
}

void recording_discard(struct recording_writer *writer)
{
    if (writer->samples != writer->events)
        fclose(writer->samples);
    if (writer->events)
        fclose(writer->events);
    recording_folder_restore(&writer->folder);
    writer_free(writer);
}

struct recording_writer *recording_create(const char *path, const struct recording_setup *setup)
{
    struct recording_writer *writer = zeroed(1, sizeof *writer);
    if (recording_folder_open(&writer->folder, path) != 0)
        writer_free(writer);
    else if (create_files(writer, setup) != 0)
        recording_discard(writer);
    else
        return writer;
    return NULL;
}

const char *recording_path(const struct recording_writer *writer)
{
    return writer->folder.path;
}

const char *recording_jit_folder(const struct recording_writer *writer)
{
    return writer->jit;
}

static void write_event(struct recording_writer *writer, const struct bytes *event)
{
    uint32_t kind;
    memcpy(&kind, event->items, sizeof kind);
    bool is_history =
        kind == EVENT_MAPPING || kind == EVENT_FORK || kind == EVENT_EXEC || kind == EVENT_THREAD;
    writer->size += event->count;
    if (!writer->error)
        check_write(writer, fwrite(event->items, event->count, 1,
                                   is_history ? writer->events : writer->samples) == 1);
}

static const struct bytes *encode(struct recording_writer *writer, struct recording_event event,
                                  struct event_body body)
{
    writer->event.count = 0;
    event_put(&writer->event, event, body);
    return &writer->event;
}

static void put_event(struct recording_writer *writer, struct recording_event event, const uint64_t *words,
                      size_t count, const char *text)
{
    write_event(writer,
                encode(writer, event, (struct event_body){.words = words, .count = count, .text = text}));
}

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

uint32_t recording_function(struct recording_writer *writer, const struct source_function *function)
{
    uint64_t words[] = {function->first_line, function->role, function->certainty};
    struct bytes *rest = &writer->key;
    rest->count = 0;
    must(bytes_printf(rest, "%s%c%s", or_empty(function->file), '\0', or_empty(function->language)));
    struct event_body body = {words, COUNT_OF(words), or_empty(function->name), rest->items, rest->count + 1};
    return function_numbers_add(&writer->functions,
                                encode(writer, (struct recording_event){.kind = EVENT_FUNCTION}, body));
}

void recording_keep_functions(struct recording_writer *writer, const struct hashmap *kept)
{
    function_numbers_keep(&writer->functions, kept);
}

/* Writes the function unless this segment has it. Returns its number there. */
static uint64_t define_function(struct recording_writer *writer, uint32_t number)
{
    struct numbered_function *function = hashmap_pointer(&writer->functions.by_number, number);
    if (!function)
        return FUNCTION_BY_ADDRESS;
    if (function->in_file <= writer->functions_before_segment) {
        write_event(writer, &(struct bytes){.items = function->event, .count = function->size});
        function->in_file = ++writer->functions_written;
    }
    return function->in_file;
}

static void forget_frames(struct recording_writer *writer)
{
    writer->frames_forgotten += intern_count(&writer->frames);
    intern_free(&writer->frames);
}

static unsigned flags_of(const struct source_frame *frame)
{
    return (frame->is_plumbing ? FRAME_FLAG_PLUMBING : 0) |
           (frame->has_guessed_caller ? FRAME_FLAG_GUESSED_CALLER : 0);
}

static uint32_t define_frame(struct recording_writer *writer, const struct source_frame *frame)
{
    if (intern_count(&writer->frames) == FRAMES_REMEMBERED)
        forget_frames(writer);
    uint64_t words[] = {frame->address, define_function(writer, frame->function), frame->line,
                        frame->execution, flags_of(frame)};
    struct event_body body = {.words = words, .count = COUNT_OF(words), .text = or_empty(frame->tier)};
    const struct bytes *event = encode(writer, (struct recording_event){.kind = EVENT_FRAME}, body);
    uint32_t next = intern_count(&writer->frames),
             number = intern_add(&writer->frames, event->items, event->count);
    if (number == next)
        write_event(writer, event);
    return writer->frames_forgotten + number;
}

static uint32_t frame_number(struct recording_writer *writer, const struct source_frame *frame)
{
    uint64_t key = frame->address ^ ((uint64_t)frame->function << 32 | (uint64_t)frame->line << 16);
    struct recent_frame *recent = &writer->recent[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RECENT_BITS)];
    const struct source_frame *known = &recent->frame;
    if (!recent->number || known->address != frame->address || known->function != frame->function ||
        known->line != frame->line || known->execution != frame->execution ||
        flags_of(known) != flags_of(frame) || strcmp(recent->tier, or_empty(frame->tier)) != 0) {
        uint32_t number = define_frame(writer, frame);
        if (strlen(or_empty(frame->tier)) >= RECENT_TIER_SIZE)
            return number;
        *recent = (struct recent_frame){*frame, .number = number + 1};
        memcpy(recent->tier, or_empty(frame->tier), strlen(or_empty(frame->tier)));
    }
    return recent->number - 1;
}

void recording_sample(struct recording_writer *writer, struct sample_header header,
                      const struct source_frame *frames, size_t depth)
{
    if (!depth) {
        recording_dropped(writer, 1);
        return;
    }
    uint64_t flags = (header.state == SAMPLE_WAITING ? SAMPLE_FLAG_WAITING : 0) |
                     (header.is_cut || depth > RECORDING_MAX_DEPTH ? SAMPLE_FLAG_CUT : 0);
    depth = MIN(depth, RECORDING_MAX_DEPTH);
    uint32_t numbers[RECORDING_MAX_DEPTH];
    for (size_t i = 0; i < depth; i++)
        numbers[i] = frame_number(writer, &frames[i]);
    uint64_t words[] = {header.weight, flags, depth};
    struct event_body body = {words, COUNT_OF(words), NULL, (const uint8_t *)numbers,
                              depth * sizeof *numbers};
    write_event(
        writer,
        encode(writer, (struct recording_event){EVENT_SAMPLE, 0, header.time, header.pid, header.tid}, body));
}

uint64_t recording_size(const struct recording_writer *writer)
{
    return writer->size;
}

void recording_mapping(struct recording_writer *writer, uint64_t time, uint32_t pid, struct range range,
                       uint64_t offset, const char *path, uint32_t file)
{
    uint64_t words[] = {range.start, range.end, offset};
    struct event_body body = {words, COUNT_OF(words), path, (const uint8_t *)&file, sizeof file};
    write_event(writer, encode(writer, (struct recording_event){EVENT_MAPPING, 0, time, pid, pid}, body));
}

void recording_fork(struct recording_writer *writer, uint64_t time, uint32_t pid, uint32_t parent)
{
    put_event(writer, (struct recording_event){EVENT_FORK, 0, time, pid, pid}, &(uint64_t){parent}, 1, NULL);
}

void recording_exec(struct recording_writer *writer, uint64_t time, uint32_t pid)
{
    put_event(writer, (struct recording_event){EVENT_EXEC, 0, time, pid, pid}, NULL, 0, NULL);
}

void recording_thread(struct recording_writer *writer, uint64_t time, uint32_t pid, uint32_t tid,
                      const char *name)
{
    put_event(writer, (struct recording_event){EVENT_THREAD, 0, time, pid, tid}, NULL, 0, name);
}

void recording_dropped(struct recording_writer *writer, uint64_t count)
{
    if (count)
        put_event(writer, (struct recording_event){.kind = EVENT_DROPPED}, &count, 1, NULL);
}

void recording_flush(struct recording_writer *writer)
{
    check_write(writer, fflush(writer->events) == 0 && fflush(writer->samples) == 0);
}

bool recording_has_failed(const struct recording_writer *writer)
{
    return writer->error != 0;
}

void recording_roll(struct recording_writer *writer, uint64_t now)
{
    recording_flush(writer);
    char *folder = format_text("%s/" RECORDING_SEGMENTS, writer->folder.path);
    char *path = segment_path(writer->folder.path, now);
    mkdir(folder, 0700);
    FILE *segment = writer->error ? NULL : file_create(path);
    check_write(writer, segment);
    free(folder);
    free(path);
    if (!segment)
        return;
    if (writer->samples != writer->events)
        fclose(writer->samples);
    writer->samples = segment;
    forget_frames(writer);
    memset(writer->recent, 0, sizeof writer->recent);
    writer->functions_before_segment = writer->functions_written;
    uint64_t words[] = {writer->functions_written, writer->frames_forgotten};
    put_event(writer, (struct recording_event){.kind = EVENT_SEGMENT}, words, COUNT_OF(words), NULL);
}

static bool replace_history(struct recording_writer *writer, const struct bytes *events)
{
    char *path = format_text("%s/" RECORDING_EVENTS, writer->folder.path);
    char *draft = format_text("%s/" RECORDING_DRAFT, writer->folder.path);
    FILE *file = writer->error ? NULL : file_create(draft);
    bool is_done = file && fwrite(events->items, events->count, 1, file) == 1 && fflush(file) == 0 &&
                   rename(draft, path) == 0;
    if (is_done) {
        fclose(writer->events);
        writer->events = file;
    } else if (file) {
        fclose(file);
        unlink(draft);
    }
    free(draft);
    free(path);
    return is_done;
}

bool recording_drop_before(struct recording_writer *writer, uint64_t cutoff, const struct bytes *events)
{
    if (!replace_history(writer, events))
        return false;
    struct segments segments = segments_list(writer->folder.path);
    writer->size = events->count;
    for (size_t i = 0; i < segments.count; i++) {
        char *path = segment_path(writer->folder.path, segments.items[i].start);
        if (i + 1 == segments.count || segments.items[i + 1].start > cutoff || unlink(path) != 0)
            writer->size += segments.items[i].size;
        free(path);
    }
    vec_free(&segments);
    return true;
}

int recording_finish(struct recording_writer *writer)
{
    if (writer->samples != writer->events)
        check_write(writer, fclose(writer->samples) == 0);
    check_write(writer, fclose(writer->events) == 0);
    int error = writer->error;
    writer_free(writer);
    return error;
}
