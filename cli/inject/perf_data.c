/* A perf.data file is a header, the events' attributes, the records, and a table of further sections. */
#include "cli/inject/perf_data.h"

#include <sys/mman.h>
#include <time.h>

struct section {
    uint64_t offset, size;
};

struct header {
    char magic[8];
    uint64_t size, attribute_size;
    struct section attributes, records, unused;
    uint64_t features[4]; /* a bit for each section in the table behind the records */
};

/* perf's own kinds of record that carry more than their size says, or hide others. */
enum { RECORD_AUXTRACE = 71, RECORD_COMPRESSED = 81, RECORD_COMPRESSED2 = 83 };
enum { PIPE_HEADER_SIZE = 16 };

static bool fits(size_t size, struct section section)
{
    return section.offset <= size && section.size <= size - section.offset;
}

static size_t feature_count(const struct header *header)
{
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(header->features); i++)
        count += __builtin_popcountll(header->features[i]);
    return count;
}

static struct section feature_section(const struct perf_data *data, size_t index)
{
    struct section section;
    memcpy(&section, data->bytes + data->records.end + index * sizeof section, sizeof section);
    return section;
}

static bool has_whole_features(const struct perf_data *data, const struct header *header)
{
    size_t count = feature_count(header);
    if (!fits(data->size, (struct section){data->records.end, count * sizeof(struct section)}))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!fits(data->size, feature_section(data, i)))
            return false;
    return true;
}

static void read_attributes(struct perf_data *data, const struct header *header)
{
    const uint64_t before_time = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
    data->monotonic = true;
    for (uint64_t at = 0; header->attributes.size - at >= header->attribute_size;
         at += header->attribute_size) {
        struct perf_event_attr event = {0};
        memcpy(&event, data->bytes + header->attributes.offset + at,
               MIN(header->attribute_size, sizeof event));
        data->monotonic &= event.use_clockid && event.clockid == CLOCK_MONOTONIC;
        size_t offset = sizeof(uint64_t) * (1 + __builtin_popcountll(event.sample_type & before_time));
        bool agrees = event.sample_type & PERF_SAMPLE_TIME && (!at || offset == data->time_offset);
        data->time_offset = agrees ? offset : 0;
    }
}

/* A perf that was killed leaves the size of the records at 0. */
static int measure_records(struct perf_data *data, const struct header *header)
{
    bool stated = header->records.size && fits(data->size, header->records);
    uint64_t at = header->records.offset, end = stated ? at + header->records.size : data->size;
    while (end - at >= sizeof(struct perf_event_header)) {
        const struct perf_event_header *record = (const struct perf_event_header *)(data->bytes + at);
        if (record->type == RECORD_AUXTRACE || record->type == RECORD_COMPRESSED ||
            record->type == RECORD_COMPRESSED2)
            return -ENOTSUP;
        if (!record->size || record->size % sizeof(uint64_t) || record->size > end - at)
            break;
        at += record->size;
    }
    data->records = (struct range){header->records.offset, at};
    data->truncated = !stated || at != end || !has_whole_features(data, header);
    return 0;
}

int perf_data_parse(const uint8_t *bytes, size_t size, struct perf_data *data)
{
    *data = (struct perf_data){.bytes = bytes, .size = size};
    const struct header *header = (const struct header *)bytes;
    if (size < sizeof *header)
        return -EBADMSG;
    bool native = memcmp(header->magic, "PERFILE2", sizeof header->magic) == 0;
    if (native ? header->size == PIPE_HEADER_SIZE
               : memcmp(header->magic, "2ELIFREP", sizeof header->magic) == 0)
        return -ENOTSUP;
    if (!native || !header->attribute_size || !fits(size, header->attributes) ||
        header->records.offset < sizeof *header || header->records.offset > size ||
        header->records.offset % sizeof(uint64_t))
        return -EBADMSG;
    read_attributes(data, header);
    return measure_records(data, header);
}

const struct perf_event_header *perf_data_next(const struct perf_data *data,
                                               const struct perf_event_header *record)
{
    const uint8_t *next = record ? (const uint8_t *)record + record->size : data->bytes + data->records.start;
    return next < data->bytes + data->records.end ? (const struct perf_event_header *)next : NULL;
}

const char *perf_data_mapped(const struct perf_event_header *record, uint32_t *pid)
{
    size_t start = record->type == PERF_RECORD_MMAP    ? sizeof(struct perf_mmap)
                   : record->type == PERF_RECORD_MMAP2 ? sizeof(struct perf_mmap2)
                                                       : SIZE_MAX;
    if (start >= record->size || record->misc & PERF_RECORD_MISC_MMAP_DATA)
        return NULL;
    const char *path = (const char *)record + start;
    *pid = ((const struct perf_mmap *)record)->pid;
    return memchr(path, 0, record->size - start) ? path : NULL;
}

/* The path is padded to whole words, and more fields follow it. Returns the new record's size. */
static size_t put_renamed(FILE *out, const struct perf_event_header *record, const char *old,
                          const char *path)
{
    static const uint64_t zeros;
    const char *start = (const char *)record, *rest = old + align_up(strlen(old) + 1, sizeof zeros);
    size_t length = strlen(path), padded = align_up(length + 1, sizeof zeros);
    struct perf_event_header header = *record;
    header.size = record->size - (rest - old) + padded;
    fwrite(&header, sizeof header, 1, out);
    fwrite(record + 1, 1, old - start - sizeof header, out);
    fwrite(path, 1, length, out);
    fwrite(&zeros, 1, padded - length, out);
    fwrite(rest, 1, start + record->size - rest, out);
    return header.size;
}

static void copy_features(const struct perf_data *data, FILE *out, size_t count, uint64_t shift)
{
    for (size_t i = 0; i < count; i++) {
        struct section section = feature_section(data, i);
        section.offset += shift;
        fwrite(&section, sizeof section, 1, out);
    }
    size_t rest = data->records.end + count * sizeof(struct section);
    fwrite(data->bytes + rest, 1, data->size - rest, out);
}

void perf_data_copy(const struct perf_data *data, FILE *out,
                    const char *(*rename)(void *context, uint32_t pid, const char *path), void *context)
{
    struct header header = *(const struct header *)data->bytes;
    fwrite(data->bytes, 1, data->records.start, out);
    header.records.size = 0;
    for (const struct perf_event_header *record = NULL; (record = perf_data_next(data, record));) {
        uint32_t pid;
        const char *old = perf_data_mapped(record, &pid), *path = old ? rename(context, pid, old) : NULL;
        header.records.size +=
            path ? put_renamed(out, record, old, path) : fwrite(record, 1, record->size, out);
    }
    if (data->truncated)
        memset(header.features, 0, sizeof header.features);
    else
        copy_features(data, out, feature_count(&header), header.records.size - range_size(data->records));
    fseek(out, 0, SEEK_SET);
    fwrite(&header, sizeof header, 1, out);
}
