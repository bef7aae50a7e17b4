/* Events to bytes and back. */
#include "cli/recording/format.h"

#include "cli/terminal.h"

enum { WORD = sizeof(uint64_t) };

static const struct event_layout {
    uint8_t words; /* for EVENT_ADDRESSES, the least */
    bool has_text;
} layouts[EVENT_KINDS] = {
    [EVENT_ADDRESSES] = {2, false}, [EVENT_MAPPING] = {3, true},  [EVENT_FORK] = {1, false},
    [EVENT_THREAD] = {0, true},     [EVENT_DROPPED] = {1, false}, [EVENT_OBJECT] = {0, true},
    [EVENT_SYMBOL] = {3, true},     [EVENT_FUNCTION] = {3, true}, [EVENT_FRAME] = {5, true},
    [EVENT_SAMPLE] = {3, false},    [EVENT_SOURCE] = {3, true},   [EVENT_SEGMENT] = {2, false},
};

static struct event_layout layout_of(const struct recording_event *event)
{
    return layouts[event->kind < EVENT_KINDS ? event->kind : 0];
}

static void put_padded(struct bytes *out, const void *bytes, size_t size)
{
    static const uint64_t zeros;
    must(vec_append(out, bytes, size));
    must(vec_append(out, &zeros, align_up(size, WORD) - size));
}

void event_put(struct bytes *out, struct recording_event event, struct event_body body)
{
    size_t text_size = body.text ? strlen(body.text) + 1 : 0;
    event.size =
        sizeof event + body.count * WORD + align_up(text_size, WORD) + align_up(body.rest_size, WORD);
    put_padded(out, &event, sizeof event);
    put_padded(out, body.words, body.count * WORD);
    put_padded(out, body.text, text_size);
    put_padded(out, body.rest, body.rest_size);
}

const struct recording_event *event_next(const uint8_t *bytes, size_t size, size_t *offset)
{
    if (size - *offset < sizeof(struct recording_event))
        return NULL;
    const struct recording_event *event = (const struct recording_event *)(bytes + *offset);
    struct event_layout layout = layout_of(event);
    size_t fixed = sizeof *event + layout.words * WORD;
    if (event->size < fixed || event->size % WORD || event->size > size - *offset)
        return NULL;
    if (layout.has_text && !memchr(bytes + *offset + fixed, '\0', event->size - fixed))
        return NULL;
    *offset += event->size;
    return event;
}

struct event_body event_body(const struct recording_event *event)
{
    struct event_layout layout = layout_of(event);
    struct event_body body = {.words = (const uint64_t *)(event + 1), .count = layout.words};
    if (event->kind == EVENT_ADDRESSES)
        body.count = (event->size - sizeof *event) / WORD;
    body.rest = (const uint8_t *)(body.words + body.count);
    if (layout.has_text) {
        body.text = (const char *)body.rest;
        body.rest += align_up(strlen(body.text) + 1, WORD);
    }
    body.rest_size = (const uint8_t *)event + event->size - body.rest;
    return body;
}

const char *event_take_text(struct event_body *body)
{
    const uint8_t *start = body->rest, *end = memchr(start, '\0', body->rest_size);
    if (!end)
        return "";
    body->rest = end + 1;
    body->rest_size -= body->rest - start;
    return (const char *)start;
}

const char *boot_id(void)
{
    static char id[40];
    FILE *file = id[0] ? NULL : fopen("/proc/sys/kernel/random/boot_id", "re");
    if (file) {
        if (fscanf(file, "%39s", id) != 1)
            id[0] = '\0';
        fclose(file);
    }
    return id;
}
