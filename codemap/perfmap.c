/* The one reader and the one writer of perf map lines. */
#include "perfmap.h"

enum { SHORTEST_NAME = 3 }; /* perf drops a line with a shorter one, but counts trailing spaces */

const char *perfmap_parse(struct text text, struct perfmap_line *line)
{
    uint64_t size;
    text = text_trim(text);
    if (!text_to_hex(text_next_word(&text), &line->range.start))
        return "the address is not a hex number of up to 64 bits";
    if (!text_to_hex(text_next_word(&text), &size))
        return "the address is not followed by a size in hex";
    if (!size)
        return "the size is 0";
    if (__builtin_add_overflow(line->range.start, size, &line->range.end))
        return "the range runs past the last address";
    line->name = text;
    return text.size ? NULL : "the name is missing";
}

int perfmap_put(struct bytes *out, struct perfmap_line line)
{
    size_t padding = SHORTEST_NAME - MIN(line.name.size, SHORTEST_NAME), before = out->count;
    if (text_put_hex(out, line.range.start, 0) || vec_push(out, ' ') ||
        text_put_hex(out, range_size(line.range), 0) || vec_push(out, ' ') ||
        vec_append(out, line.name.at, line.name.size) || vec_append(out, "   ", padding) ||
        vec_push(out, '\n')) {
        out->count = before;
        return -ENOMEM;
    }
    return 0;
}
