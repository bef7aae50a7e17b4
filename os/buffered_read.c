/* A small cache of what safe_read has read. A function's callees and constants mostly lie beside the last
 * one's.
 */
#include "os/buffered_read.h"

#include "os/safe_read.h"
#include "os/sys.h"

#include <string.h>

/* Copying a line takes a fifth as long as the system call around it. */
enum { LINE_SIZE = 2048, LINE_COUNT = 16 };

static struct line {
    uint64_t address, expires;
    bool is_readable;
    uint8_t bytes[LINE_SIZE];
} lines[LINE_COUNT];

size_t buffered_read(uint64_t address, void *out, size_t size)
{
    size_t offset = address % LINE_SIZE;
    if (size > LINE_SIZE - offset)
        return safe_read(address, out, size);
    struct line *line = &lines[address / LINE_SIZE % LINE_COUNT];
    uint64_t now = sys_now();
    if (line->address != address - offset || now >= line->expires) {
        line->address = address - offset;
        line->expires = now + MILLISECOND;
        line->is_readable = safe_read_all(line->address, line->bytes, LINE_SIZE);
    }
    if (!line->is_readable)
        return 0;
    memcpy(out, line->bytes + offset, size);
    return size;
}
