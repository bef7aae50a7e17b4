/* Just enough of the perf.data format to walk its records, and to copy it with some of them changed. */
#pragma once

#include "cli/perf_records.h"
#include "vec.h"

#include <stdio.h>

struct perf_data {
    const uint8_t *bytes;
    size_t size;
    struct range records; /* as offsets; all of them are whole */
    bool truncated;
    bool monotonic;     /* it was recorded with -k mono */
    size_t time_offset; /* in each sample, or 0 if that is not known */
};

/* `bytes` is aligned for uint64_t. Returns 0, -EBADMSG if this is no perf.data, or -ENOTSUP for a kind that
 * only perf can read: piped, compressed, byte-swapped or with a processor trace. */
int perf_data_parse(const uint8_t *bytes, size_t size, struct perf_data *data);

/* The record after `record`, the first for NULL, or NULL after the last. */
const struct perf_event_header *perf_data_next(const struct perf_data *data,
                                               const struct perf_event_header *record);

/* The path that `record` maps executable, or NULL if it does not. Sets `pid`. */
const char *perf_data_mapped(const struct perf_event_header *record, uint32_t *pid);

/* Copies the file to `out`, which can seek. `rename` may give a mapping another path, or else NULL. */
void perf_data_copy(const struct perf_data *data, FILE *out,
                    const char *(*rename)(void *context, uint32_t pid, const char *path), void *context);
