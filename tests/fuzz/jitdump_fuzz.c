/* Whatever the reader gives out of a jitdump must lie inside the bytes that it was given. */
#include "hash.h"
#include "jitdump.h"

static volatile uint64_t sink;

static void touch(struct jitdump_record *record)
{
    struct jitdump_line line;
    if (record->kind == JITDUMP_LOAD)
        sink = strlen(record->load.name) + hash_bytes(record->load.code.bytes, record->load.code.size);
    if (record->kind == JITDUMP_UNWIND)
        sink = hash_bytes(record->unwind.tables, record->unwind.size);
    while (record->kind == JITDUMP_DEBUG && jitdump_next_line(&record->debug, &line))
        sink = strlen(line.file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct jitdump_header header;
    struct jitdump_record record;
    long length = jitdump_read_header(data, size, &header);
    for (size_t at = MAX(length, 0); (length = jitdump_read_record(data + at, size - at, &record)) > 0;
         at += length)
        touch(&record);
    return 0;
}
