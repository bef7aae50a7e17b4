/* Turns the pieces of a hint file, however it was saved, into lines of UTF-8, and those into hints. */
#include "hint_line.h"

enum encoding { ENCODING_UNKNOWN, ENCODING_UTF8, ENCODING_UTF16_LE, ENCODING_UTF16_BE };

static int refuse(struct hint_reader *reader, const char *cause)
{
    if (!reader->refused) /* an unfinished line comes twice */
        reader->refuse(reader->context, reader->lines + 1, cause);
    reader->refused = true;
    return 0;
}

static int read_line(struct hint_reader *reader, struct text line, bool unfinished)
{
    if (reader->too_long || line.size > HINT_LINE_LIMIT)
        return refuse(reader, "the line is longer than 64 KiB");
    if (!line.size)
        return 0;
    struct hint hint;
    struct text name;
    const char *cause = hint_line_parse(line, &hint, &name);
    if (cause)
        return refuse(reader,
                      memchr(line.at, '\033', line.size) ? "the line has a terminal's colour codes" : cause);
    reader->name.count = 0;
    if (name_clean(&reader->name, name))
        return -ENOMEM;
    if (!reader->name.count)
        return 0;
    hint.name = (const char *)reader->name.items;
    hint.unfinished = unfinished;
    int error = reader->take(reader->context, &hint);
    return error == -E2BIG ? refuse(reader, "the patterns have more than 4096 layouts of ??") : error;
}

static struct text held_line(const struct hint_reader *reader)
{
    return (struct text){(const char *)reader->line.items, reader->line.count};
}

static int hold(struct hint_reader *reader, struct text text)
{
    reader->too_long |= reader->line.count + text.size > HINT_LINE_LIMIT;
    return reader->too_long ? 0 : vec_append(&reader->line, text.at, text.size);
}

static int end_line(struct hint_reader *reader, struct text last_piece)
{
    int error = reader->line.count ? hold(reader, last_piece) : 0;
    if (!error)
        error = read_line(reader, reader->line.count ? held_line(reader) : last_piece, false);
    reader->lines++;
    reader->line.count = 0;
    reader->too_long = reader->refused = false;
    return error;
}

/* A line ends with LF, CR or both. */
static int feed_utf8(struct hint_reader *reader, const char *at, size_t size)
{
    for (const char *end = at + size; at < end;) {
        if (reader->after_return && *at == '\n')
            at++;
        reader->after_return = false;
        const char *stop = at;
        while (stop < end && *stop != '\n' && *stop != '\r')
            stop++;
        if (stop == end)
            return hold(reader, (struct text){at, stop - at});
        reader->after_return = *stop == '\r';
        int error = end_line(reader, (struct text){at, stop - at});
        if (error)
            return error;
        at = stop + 1;
    }
    return 0;
}

static size_t encode_utf8(uint32_t point, char *out)
{
    static const uint8_t lead[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t size = point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, point >>= 6)
        out[i] = (char)(0x80 | (point & 0x3f));
    out[0] = (char)(lead[size] | point);
    return size;
}

/* Writes up to 4 bytes. */
static size_t convert_unit(struct hint_reader *reader, uint16_t unit, char *out)
{
    uint16_t high = reader->surrogate;
    reader->surrogate = (unit & 0xfc00) == 0xd800 ? unit : 0;
    if (high && (unit & 0xfc00) == 0xdc00)
        return encode_utf8(0x10000 + ((high & 0x3ff) << 10 | (unit & 0x3ff)), out);
    size_t size = high ? encode_utf8('?', out) : 0;
    return reader->surrogate ? size : size + encode_utf8((unit & 0xfc00) == 0xdc00 ? '?' : unit, out + size);
}

static int feed_utf16(struct hint_reader *reader, const uint8_t *bytes, size_t size)
{
    char text[1024];
    size_t count = 0;
    for (size_t i = 0; i < size; i++) {
        if (!reader->holds_byte)
            reader->held = bytes[i];
        else if (reader->encoding == ENCODING_UTF16_LE)
            count += convert_unit(reader, reader->held | bytes[i] << 8, text + count);
        else
            count += convert_unit(reader, reader->held << 8 | bytes[i], text + count);
        reader->holds_byte = !reader->holds_byte;
        if (count + 4 > sizeof text || i + 1 == size) {
            int error = feed_utf8(reader, text, count);
            if (error)
                return error;
            count = 0;
        }
    }
    return 0;
}

/* With no byte order mark, UTF-16 shows in the first character, as every line starts with ASCII. */
static enum encoding detect_encoding(uint8_t first, uint8_t second)
{
    if ((first == 0xff && second == 0xfe) || (first && !second))
        return ENCODING_UTF16_LE;
    return (first == 0xfe && second == 0xff) || (!first && second) ? ENCODING_UTF16_BE : ENCODING_UTF8;
}

int hint_reader_feed(struct hint_reader *reader, const void *bytes, size_t size)
{
    const uint8_t *at = bytes;
    if (!reader->encoding && !reader->holds_byte && size) {
        reader->held = *at++;
        reader->holds_byte = true;
        size--;
    }
    if (!size)
        return 0;
    if (!reader->encoding)
        reader->encoding = detect_encoding(reader->held, *at);
    if (reader->encoding != ENCODING_UTF8)
        return feed_utf16(reader, at, size);
    int error = feed_utf8(reader, (const char *)&reader->held, reader->holds_byte);
    reader->holds_byte = false;
    return error ? error : feed_utf8(reader, (const char *)at, size);
}

int hint_reader_finish(struct hint_reader *reader)
{
    if (!reader->encoding && reader->holds_byte && reader->held != '\n' && reader->held != '\r')
        return read_line(reader, (struct text){(const char *)&reader->held, 1}, true);
    return read_line(reader, held_line(reader), true);
}

void hint_reader_reset(struct hint_reader *reader)
{
    vec_free(&reader->line);
    vec_free(&reader->name);
    *reader =
        (struct hint_reader){.context = reader->context, .take = reader->take, .refuse = reader->refuse};
}
