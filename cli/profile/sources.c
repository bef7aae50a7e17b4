/* Notes source files when a recording ends, and finds them again. */
#include "cli/profile/sources.h"

#include "cli/terminal.h"

#include <sys/stat.h>
#include <zlib.h>

/* Bundled compilers reach 10 MiB. */
enum { LARGEST_SOURCE = 64 << 20 };

static uint64_t checksum(struct contents text)
{
    return crc32(0, text.bytes, text.size);
}

/* The time of each function's first sample, or NEVER. */
static uint64_t *first_samples(const struct profile *profile)
{
    uint64_t *firsts = zeroed(profile_function_count(profile), sizeof *firsts);
    for (uint32_t id = 0; id < profile_function_count(profile); id++)
        firsts[id] = NEVER;
    bool *seen = zeroed(intern_count(&profile->stacks), sizeof *seen);
    vec_each (sample, &profile->samples) {
        struct call_stack stack = profile_stack(profile, sample->stack);
        for (size_t i = 0; !seen[sample->stack] && i < stack.depth; i++) {
            uint64_t *first = &firsts[stack_function(profile, stack, i)];
            *first = MIN(*first, sample->time);
        }
        seen[sample->stack] = true;
    }
    free(seen);
    return firsts;
}

static void store_source(const char *file, uint64_t first_date, bool with_text, struct bytes *out)
{
    char *path = realpath(file, NULL);
    struct stat status;
    struct contents text = {0};
    if (path && stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size <= LARGEST_SOURCE &&
        nanoseconds(status.st_ctim) <= first_date && contents_map(path, &text) == 0) {
        uint64_t words[] = {text.size, checksum(text), with_text};
        struct bytes rest = {0};
        must(vec_append(&rest, path, strlen(path) + 1));
        must(vec_append(&rest, text.bytes, with_text ? text.size : 0));
        event_put(out, (struct recording_event){.kind = EVENT_SOURCE},
                  (struct event_body){words, COUNT_OF(words), file, rest.items, rest.count});
        vec_free(&rest);
    }
    contents_free(&text);
    free(path);
}

void sources_store(const struct profile *profile, bool with_text, struct bytes *out)
{
    uint64_t *firsts = first_samples(profile);
    struct intern files = {0};
    struct file_times VEC(uint64_t) times = {0};
    for (uint32_t id = 0; id < profile_function_count(profile); id++) {
        const char *file = profile_function(profile, id)->file;
        if (!*file || firsts[id] == NEVER)
            continue;
        uint32_t number = intern_text(&files, file);
        if (number >= times.count)
            must(vec_push(&times, firsts[id]));
        else
            times.items[number] = MIN(times.items[number], firsts[id]);
    }
    /* Before a window, a file may have been loaded at any time. */
    const struct recording *recording = &profile->recording;
    bool is_whole = recording->date == recording->run_date;
    for (uint32_t number = 0; number < times.count; number++)
        store_source(intern_key(&files, number, NULL),
                     recording->run_date + (is_whole ? times.items[number] : 0), with_text, out);
    vec_free(&times);
    intern_free(&files);
    free(firsts);
}

/* The checkout may have moved, so the name is also tried from here, with ever fewer of its folders. */
static const char *read_unchanged(const char *path, uint64_t size, uint64_t sum, struct contents *text)
{
    const char *why = "is not on this machine";
    for (const char *at = path; at; at = strchr(at, '/'), at += at != NULL) {
        if (contents_map(at, text) != 0)
            continue;
        if (text->size == size && checksum(*text) == sum)
            return NULL;
        why = "has changed since it was recorded";
        contents_free(text);
    }
    return why;
}

const char *sources_read(const struct profile *profile, const char *file, struct contents *text)
{
    struct contents symbols = profile->recording.symbols;
    size_t offset = 0;
    *text = (struct contents){0};
    for (const struct recording_event *event; (event = event_next(symbols.bytes, symbols.size, &offset));) {
        struct event_body body = event_body(event);
        if (event->kind != EVENT_SOURCE || strcmp(body.text, file) != 0)
            continue;
        const char *path = event_take_text(&body);
        uint64_t size = body.words[0];
        if (!body.words[2] || size > body.rest_size)
            return read_unchanged(path, size, body.words[1], text);
        *text = (struct contents){must_have(mem_copy(body.rest, size)), size, false};
        return NULL;
    }
    return "was not found when the recording ended, or changed during it";
}
