#include "runtimes/line_stream.h"

#include "os/sys.h"

#include <linux/memfd.h>
#include <stdatomic.h>

/* A line of V8's log can hold a whole script. A longer one than the most is dropped. */
enum { LEAST_ROOM = 64 << 10, MOST_ROOM = 256 << 20 };

struct line_stream {
    line_taker *take;
    uint64_t number;
    FILE *file;
    int stand_in, own_descriptor;
    char *start; /* of a line that is not whole yet */
    size_t size, room;
    bool is_lost;
};

static void drop_start(struct line_stream *stream)
{
    if (stream->start)
        sys_unmap(stream->start, stream->room);
    stream->start = NULL;
    stream->size = stream->room = 0;
}

static void keep(struct line_stream *stream, struct text piece)
{
    size_t size = stream->size + piece.size;
    if (size > stream->room && !stream->is_lost) {
        size_t room = align_up(2 * size, LEAST_ROOM);
        char *larger = room <= MOST_ROOM ? sys_map(room) : NULL;
        if (larger && stream->size)
            memcpy(larger, stream->start, stream->size);
        drop_start(stream);
        stream->start = larger;
        stream->room = room;
        stream->is_lost = !larger;
    }
    if (stream->is_lost || !piece.size)
        return;
    memcpy(stream->start + size - piece.size, piece.at, piece.size);
    stream->size = size;
}

/* glibc's streams all have the member, and those with cookies do not use it. */
static int swap_descriptor(FILE *file, int descriptor)
{
#ifdef __GLIBC__
    int before = file->_fileno;
    file->_fileno = descriptor;
    return before;
#else
    (void)file, (void)descriptor;
    return -1;
#endif
}

static void drop_stand_in(struct line_stream *stream)
{
    if (stream->stand_in < 0)
        return;
    swap_descriptor(stream->file, stream->own_descriptor);
    sys(SYS_close, stream->stand_in);
    stream->stand_in = -1;
}

static ssize_t take_bytes(void *cookie, const char *bytes, size_t size)
{
    struct line_stream *stream = cookie;
    drop_stand_in(stream);
    struct text rest = {bytes, size};
    for (struct text line; text_next_line(&rest, &line); stream->is_lost = false) {
        if (stream->size) {
            keep(stream, line);
            line = (struct text){stream->start, stream->size};
        }
        if (!stream->is_lost)
            stream->take(stream->number, line);
        drop_start(stream);
    }
    keep(stream, rest);
    return (ssize_t)size;
}

static int close_stream(void *cookie)
{
    drop_stand_in(cookie);
    drop_start(cookie);
    sys_unmap(cookie, sizeof(struct line_stream));
    return 0;
}

FILE *line_stream_open(line_taker *take, bool passes_for_file)
{
    static _Atomic uint64_t streams;
    struct line_stream *stream = sys_map(sizeof *stream);
    if (!stream)
        return NULL;
    *stream = (struct line_stream){take, ++streams, .stand_in = -1};
    stream->file =
        fopencookie(stream, "w", (cookie_io_functions_t){.write = take_bytes, .close = close_stream});
    if (!stream->file) {
        sys_unmap(stream, sizeof *stream);
        return NULL;
    }
    if (passes_for_file && (stream->stand_in = (int)sys(SYS_memfd_create, "jitspy-stream", MFD_CLOEXEC)) >= 0)
        stream->own_descriptor = swap_descriptor(stream->file, stream->stand_in);
    return stream->file;
}
