/* Reads, filters and extends a perf map a chunk at a time. */
#include "capture/output/map_lines.h"

#include "capture/output/chunks.h"
#include "capture/output/owner.h"
#include "os/sys.h"

struct visit {
    void *context;
    map_visitor *visitor;
};

static int visit_chunk(void *context, const uint8_t *bytes, size_t size, uint64_t offset, size_t *used)
{
    (void)offset;
    const struct visit *visit = context;
    struct text rest = {(const char *)bytes, size}, text;
    struct perfmap_line line;
    int error = 0;
    while (!error && text_next_line(&rest, &text))
        if (!perfmap_parse(text, &line))
            error = visit->visitor(visit->context, &line, text);
    *used = size - rest.size;
    return error;
}

int map_lines_each(struct file *file, uint64_t size, void *context, map_visitor *visit)
{
    return chunks_each(file, (struct range){0, size}, &(struct visit){context, visit}, visit_chunk);
}

static int cut_at(struct file *file, uint64_t size)
{
    int fd = file_fd(file);
    return fd < 0 ? fd : (int)sys(SYS_ftruncate, fd, size);
}

/* Lines are only dropped, so the writing never overtakes the reading. */
struct line_filter {
    struct file *file;
    struct namemap *later;
    struct bytes kept;
    uint64_t size;
    bool shifted;
};

static int write_kept(struct line_filter *filter)
{
    size_t count = filter->kept.count;
    int error = filter->shifted ? file_write(filter->file, filter->size, filter->kept.items, count) : 0;
    filter->size += error ? 0 : count;
    filter->kept.count = 0;
    return error;
}

static int keep_remnants(struct namemap *later, const struct perfmap_line *line)
{
    int error = 0;
    for (struct range rest = line->range, next; !error && rest.start < rest.end; rest.start = next.end) {
        if (!namemap_within(later, rest, &next))
            next = (struct range){rest.end, rest.end};
        if (rest.start < next.start)
            error = namemap_assign(later, (struct range){rest.start, next.start}, line->name);
    }
    return error;
}

static int filter_line(void *context, const struct perfmap_line *line, struct text text)
{
    struct line_filter *filter = context;
    if (!rangemap_overlap(&filter->later->ranges, line->range)) {
        int error = vec_append(&filter->kept, text.at, text.size + strlen("\n"));
        return error || filter->kept.count < CHUNK_SIZE ? error : write_kept(filter);
    }
    int error = filter->shifted ? 0 : write_kept(filter);
    filter->shifted = true;
    return error ?: keep_remnants(filter->later, line);
}

/* The start of the line that holds `offset`, or of an earlier one. */
static uint64_t line_start(struct file *file, uint64_t offset)
{
    char before[1024];
    while (offset > 0) {
        size_t size = MIN(offset, sizeof before);
        offset -= size;
        if (file_read(file, offset, before, size) != (long)size)
            return 0;
        const char *newline = memrchr(before, '\n', size);
        if (newline)
            return offset + (newline - before) + 1;
    }
    return 0;
}

int map_lines_remove(struct file *file, uint64_t from, uint64_t *size, struct namemap *later)
{
    struct line_filter filter = {.file = file, .later = later, .size = line_start(file, from)};
    int error = chunks_each(file, (struct range){filter.size, *size}, &(struct visit){&filter, filter_line},
                            visit_chunk)
                    ?: write_kept(&filter);
    vec_free(&filter.kept);
    if (!filter.shifted)
        return error;
    /* After a failure too: the rest of the file may start in the middle of a line. */
    int cut = cut_at(file, *size = filter.size);
    return error ?: cut;
}

int map_lines_append(struct file *file, uint64_t *size, uint64_t limit, struct text lines)
{
    size_t count = MIN(lines.size, limit - MIN(*size, limit));
    while (count && lines.at[count - 1] != '\n')
        count--;
    int error = count ? file_write(file, *size, lines.at, count) : 0;
    if (error) {
        cut_at(file, *size);
        return error;
    }
    *size += count;
    return count < lines.size ? OWNER_CAPPED : 0;
}

int map_lines_append_all(struct file *file, uint64_t *size, uint64_t limit, const struct namemap *names)
{
    struct bytes lines = {0};
    struct range range = {0, 0};
    int error = 0;
    for (const char *name = ""; name && !error;) {
        if ((name = namemap_within(names, (struct range){range.end, UINT64_MAX}, &range)))
            error = perfmap_put(&lines, (struct perfmap_line){range, text_of(name)});
        if (!error && (!name || lines.count >= CHUNK_SIZE)) {
            error =
                map_lines_append(file, size, limit, (struct text){(const char *)lines.items, lines.count});
            lines.count = 0;
        }
    }
    vec_free(&lines);
    return error;
}
