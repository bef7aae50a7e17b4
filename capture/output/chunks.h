/* Passes over a file's records or lines, in little memory however large the file is. */
#pragma once

#include "os/file.h"

enum { CHUNK_SIZE = 32 * 1024 };

/* Takes the `size` bytes that the file has at `offset`, and adds to `used`, which starts at 0, how many of
 * them it is done with: the others come again, with more behind them. Returns 0 or a negative errno value. */
typedef int chunk_taker(void *context, const uint8_t *bytes, size_t size, uint64_t offset, size_t *used);

/* Returns 0, the first error of `take` or of reading, or -EBADMSG if bytes were left over at the end. */
int chunks_each(struct file *file, struct range offsets, void *context, chunk_taker *take);
