/* One buffer, which grows only for a record or a line that is longer than a chunk. */
#include "capture/output/chunks.h"

int chunks_each(struct file *file, struct range offsets, void *context, chunk_taker *take)
{
    struct bytes chunk = {0};
    int error = 0;
    while (!error && offsets.start < offsets.end) {
        size_t wanted = MIN(range_size(offsets), CHUNK_SIZE), used = 0;
        if ((error = vec_reserve(&chunk, wanted)) || !chunk.items)
            break;
        long count = file_read(file, offsets.start, chunk.items + chunk.count, wanted);
        if (count <= 0) {
            error = count ? (int)count : -ESTALE;
            break;
        }
        offsets.start += count;
        chunk.count += count;
        error = take(context, chunk.items, chunk.count, offsets.start - chunk.count, &used);
        memmove(chunk.items, chunk.items + used, chunk.count -= used);
    }
    if (!error && chunk.count)
        error = -EBADMSG;
    vec_free(&chunk);
    return error;
}
