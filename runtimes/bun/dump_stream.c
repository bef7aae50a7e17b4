#include "runtimes/bun/dump_stream.h"

#include "jitdump.h"

/* As far as it is known yet. */
static uint64_t record_size(const struct dump_stream *stream)
{
    if (!stream->has_header)
        return JITDUMP_HEADER_SIZE;
    return stream->done < JITDUMP_PREFIX_SIZE ? JITDUMP_PREFIX_SIZE
                                              : MAX(stream->start.load.size, (uint32_t)JITDUMP_PREFIX_SIZE);
}

static bool holds_load(struct dump_stream *stream)
{
    const struct streamed_load *load = &stream->start.load;
    if (load->kind != JITDUMP_LOAD || load->size <= sizeof *load ||
        load->code_size >= load->size - sizeof *load)
        return false;
    stream->start.name[MIN(load->size - sizeof *load - load->code_size, sizeof stream->start.name) - 1] =
        '\0';
    return true;
}

bool dump_stream_next(struct dump_stream *stream, struct text *rest)
{
    while (rest->size) {
        size_t size = MIN(rest->size, record_size(stream) - stream->done);
        if (stream->done < sizeof stream->start)
            memcpy((char *)&stream->start + stream->done, rest->at,
                   MIN(size, sizeof stream->start - stream->done));
        *rest = (struct text){rest->at + size, rest->size - size};
        stream->done += size;
        if (stream->done < record_size(stream))
            continue;
        bool is_load = stream->has_header && holds_load(stream);
        stream->has_header = true;
        stream->done = 0;
        if (is_load)
            return true;
    }
    return false;
}
