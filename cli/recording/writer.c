/* Creates a recording's folder and appends its events. */
#include "cli/recording/writer.h"

#include "cli/files.h"
#include "cli/intern.h"
#include "cli/recording/folder.h"
#include "cli/terminal.h"

#include <elf.h>
#include <fcntl.h>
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
    char *jit; /* absolute */
    FILE *events;
    struct bytes event, key;
    struct intern functions, frames;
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
    int error = write_manifest(writer->folder.path, setup), descriptor = -1;
    writer->jit = format_text("%s/" RECORDING_JIT, writer->folder.path);
    char *events = format_text("%s/" RECORDING_EVENTS, writer->folder.path);
    if (!error && ((mkdir(writer->jit, 0700) != 0 && errno != EEXIST) ||
                   (descriptor = open(events, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) < 0))
        error = -errno;
    free(events);
    if (error)
        say("cannot create the recording %s: %s", writer->folder.name, strerror(-error));
    else
        writer->events = must_have(fdopen(descriptor, "w"));
    return error;
}

static void writer_free(struct recording_writer *writer)
{
    recording_folder_close(&writer->folder);
    free(writer->jit);
    vec_free(&writer->event);
    vec_free(&writer->key);
    intern_free(&writer->functions);
    intern_free(&writer->frames);
    free(writer);
}

void recording_keep(struct recording_writer *writer)
{
    recording_folder_keep(&writer->folder);
}

void recording_discard(struct recording_writer *writer)
{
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

const char *recording_jit_folder(const struct recording_writer *writer)
{
    return writer->jit;
}

static void write_event(struct recording_writer *writer, const struct bytes *event)
{
    writer->size += event->count;
    if (!writer->error)
        check_write(writer, fwrite(event->items, event->count, 1, writer->events) == 1);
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

/* Writes the event unless `known` has it. Returns its number in `known`. */
static uint32_t define(struct recording_writer *writer, struct intern *known, enum event_kind kind,
                       struct event_body body)
{
    const struct bytes *event = encode(writer, (struct recording_event){.kind = kind}, body);
    uint32_t next = intern_count(known), number = intern_add(known, event->items, event->count);
    if (number == next)
        write_event(writer, event);
    return number;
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
    return define(writer, &writer->functions, EVENT_FUNCTION, body) + 1;
}

static uint32_t define_frame(struct recording_writer *writer, const struct source_frame *frame)
{
    if (intern_count(&writer->frames) == FRAMES_REMEMBERED) {
        writer->frames_forgotten += FRAMES_REMEMBERED;
        intern_free(&writer->frames);
    }
    uint64_t words[] = {frame->address, frame->function, frame->line, frame->execution,
                        frame->is_plumbing ? ROLE_PLUMBING : ROLE_PROGRAM};
    struct event_body body = {.words = words, .count = COUNT_OF(words), .text = or_empty(frame->tier)};
    return writer->frames_forgotten + define(writer, &writer->frames, EVENT_FRAME, body);
}

static uint32_t frame_number(struct recording_writer *writer, const struct source_frame *frame)
{
    uint64_t key = frame->address ^ ((uint64_t)frame->function << 32 | (uint64_t)frame->line << 16);
    struct recent_frame *recent = &writer->recent[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RECENT_BITS)];
    const struct source_frame *known = &recent->frame;
    if (!recent->number || known->address != frame->address || known->function != frame->function ||
        known->line != frame->line || known->execution != frame->execution ||
        known->is_plumbing != frame->is_plumbing || strcmp(recent->tier, or_empty(frame->tier)) != 0) {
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
    check_write(writer, fflush(writer->events) == 0);
}

int recording_finish(struct recording_writer *writer)
{
    check_write(writer, fclose(writer->events) == 0);
    int error = writer->error;
    writer_free(writer);
    return error;
}
