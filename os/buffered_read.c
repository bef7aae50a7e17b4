/* A small cache. A function's callees and constants mostly lie beside the last one's. */
#include "os/buffered_read.h"

size_t buffered_read(struct read_buffer *buffer, struct target *target, uint64_t address, void *out,
                     size_t size)
{
    size_t offset = address % READ_LINE_SIZE;
    if (size > READ_LINE_SIZE - offset)
        return target_read(target, address, out, size);
    struct read_line *line = &buffer->lines[address / READ_LINE_SIZE % READ_LINE_COUNT];
    uint64_t now = target_now(target);
    if (line->address != address - offset || now >= line->expires) {
        line->address = address - offset;
        line->expires = now + MILLISECOND;
        line->is_readable = target_read_all(target, line->address, line->bytes, READ_LINE_SIZE);
    }
    if (!line->is_readable)
        return 0;
    memcpy(out, line->bytes + offset, size);
    return size;
}
