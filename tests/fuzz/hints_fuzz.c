/* A hint file must say the same whole as in pieces, and give only names that a perf map can hold. */
#include "hash.h"
#include "hints.h"
#include "perfmap.h"

#include <stdlib.h>

struct reading {
    struct hints *hints;
    uint64_t digest;
};

static void check_name(const char *name)
{
    struct bytes text = {0};
    struct perfmap_line line;
    if (name_clean(&text, text_of(name)) || !text.count || strcmp((char *)text.items, name) != 0)
        abort();
    text.count = 0;
    if (perfmap_put(&text, (struct perfmap_line){{1, 2}, text_of(name)}) ||
        perfmap_parse((struct text){(char *)text.items, text.count - 1}, &line) ||
        line.name.size != strlen(name))
        abort();
    vec_free(&text);
}

static int take(void *context, const struct hint *hint)
{
    struct reading *reading = context;
    check_name(hint->name);
    reading->digest = reading->digest * 31 + hash_bytes(hint->name, strlen(hint->name)) + hint->kind;
    int error = hints_add(reading->hints, hint);
    if (!error && hint->kind == HINT_PATTERN &&
        !hints_match(reading->hints, 0, (struct code){0, hint->pattern.bytes, hint->pattern.size}).name)
        abort();
    return error;
}

static void refuse(void *context, uint64_t line, const char *cause)
{
    struct reading *reading = context;
    reading->digest = reading->digest * 31 + line + strlen(cause);
}

static uint64_t read_in_pieces(const uint8_t *data, size_t size, size_t piece)
{
    struct reading reading = {hints_open(), 0};
    struct hint_reader reader = {.context = &reading, .take = take, .refuse = refuse};
    for (size_t at = 0; at < size; at += piece)
        hint_reader_feed(&reader, data + at, MIN(piece, size - at));
    hint_reader_finish(&reader);
    hint_reader_reset(&reader);
    hints_close(reading.hints);
    return reading.digest;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (read_in_pieces(data, size, size) != read_in_pieces(data, size, 1 + size % 7))
        abort();
    return 0;
}
