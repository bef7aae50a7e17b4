/* A script starts with its URL, the file that this resolves to, and where each line starts. */
#include "runtimes/dart/recorder/object.h"

#include <stdlib.h>

/* Typed data points at its own elements, whose width is the one at which they rise from 0. */
static bool read_line_starts(struct dart_heap *heap, uint64_t value, struct dart_script *script)
{
    struct dart_object table;
    if (!dart_object_read(heap, value, &table) || table.count < 3 ||
        table.words[1] != table.address + ARRAY_HEADER)
        return false;
    size_t count = MIN(table.words[2] >> 1, (uint64_t)LONGEST_TABLE);
    uint8_t *bytes = mem_zalloc(count * sizeof(uint32_t));
    size_t size = bytes ? target_read(heap->target, table.words[1], bytes, count * sizeof(uint32_t)) : 0;
    bool rises = false;
    for (size_t width = sizeof(uint16_t); !rises && width <= sizeof(uint32_t) && count * width <= size;
         width *= 2) {
        script->line_starts.count = 0;
        rises = true;
        for (size_t i = 0; rises && i < count; i++) {
            uint32_t start = 0;
            memcpy(&start, bytes + i * width, width);
            rises = (i ? start > script->line_starts.items[i - 1] : !start) &&
                    !vec_push(&script->line_starts, start);
        }
    }
    mem_free(bytes);
    if (!rises)
        vec_free(&script->line_starts);
    return rises;
}

static void url_to_path(struct bytes *url)
{
    char *in = (char *)url->items + strlen("file://"), *out = (char *)url->items;
    while (*in) {
        bool is_escape = *in == '%' && strspn(in + 1, "0123456789ABCDEFabcdef") >= 2;
        *out++ = is_escape ? (char)strtol((char[]){in[1], in[2], '\0'}, NULL, 16) : *in;
        in += is_escape ? 3 : 1;
    }
    *out = '\0';
    url->count = out - (char *)url->items;
}

bool dart_read_script(struct dart_heap *heap, uint64_t value, struct dart_script *script)
{
    enum { URL = 1, RESOLVED_URL = 2 };
    *script = (struct dart_script){0};
    struct dart_object object;
    if (!dart_object_read(heap, value, &object) || object.count <= RESOLVED_URL)
        return false;
    bool is_file = dart_object_read_string(heap, object.words[RESOLVED_URL], &script->path) &&
                   !strncmp((const char *)script->path.items, "file:///", 8);
    if (is_file) {
        url_to_path(&script->path);
    } else if (!dart_object_read_string(heap, object.words[URL], &script->path)) {
        vec_free(&script->path);
        return false;
    }
    return true;
}

void dart_read_lines(struct dart_heap *heap, uint64_t value, struct dart_script *script)
{
    enum { FIRST_PLACE = 3, LAST_PLACE = 4 };
    struct dart_object object;
    bool is_read = dart_object_read(heap, value, &object);
    for (size_t i = FIRST_PLACE; is_read && i <= LAST_PLACE && i < object.count; i++)
        if (read_line_starts(heap, object.words[i], script))
            return;
}

uint32_t dart_script_line(const struct dart_script *script, int32_t offset)
{
    size_t low = 0, high = offset < 0 ? 0 : script->line_starts.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (script->line_starts.items[middle] <= (uint32_t)offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void dart_script_free(struct dart_script *script)
{
    vec_free(&script->path);
    vec_free(&script->line_starts);
}
