/* What inject makes of any perf.data or jitdump must be well formed, and read nothing outside the input. */
#include "cli/inject/perf_data.h"
#include "cli/inject/prune.h"

#include <stdlib.h>

static const char *rename_all(void *context, uint32_t pid, const char *path)
{
    (void)context, (void)pid;
    return *path ? "/a/longer/path/jit-1.dump" : NULL;
}

static void copy_perf_data(const uint8_t *bytes, size_t size)
{
    struct perf_data data;
    FILE *out = perf_data_parse(bytes, size, &data) ? NULL : fopen("/dev/null", "w");
    if (!out)
        return;
    perf_data_copy(&data, out, rename_all, NULL);
    fclose(out);
}

static void prune(const uint8_t *bytes, size_t size)
{
    struct pruned_dump dump, again;
    if (pruned_dump_parse(&dump, bytes, size))
        return;
    struct sampled_address seen = {NEVER,
                                   dump.timeline.loads.count ? dump.timeline.loads.items[0].range.start : 0};
    struct bytes out = {0};
    pruned_dump_choose(&dump, &(struct sampled_addresses){&seen, 1, 1});
    size_t functions = pruned_dump_write(&dump, 1, &out);
    if (pruned_dump_parse(&again, out.items, out.count) || again.timeline.loads.count < functions)
        abort();
    pruned_dump_free(&again);
    pruned_dump_free(&dump);
    vec_free(&out);
}

/* The input follows a valid start of each format, which a fuzzer would take long to find. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint64_t perf_start[] = {0x32454c4946524550, 104, 64, 104, 0, 104};
    struct bytes perf = {0}, dump = {0};
    if (!vec_append(&perf, (const uint8_t *)perf_start, sizeof perf_start) && !vec_append(&perf, data, size))
        copy_perf_data(perf.items, perf.count);
    if (!jitdump_put_header(&dump, &(struct jitdump_header){0}) && !vec_append(&dump, data, size))
        prune(dump.items, dump.count);
    vec_free(&perf);
    vec_free(&dump);
    return 0;
}
