/* The sampler for where perf is not allowed: every thread samples itself. */
#include "cli/record/source.h"
#include "cli/terminal.h"

static struct source *builtin_open(uint64_t period)
{
    struct source source = {.kind = &builtin_source, .period = MAX(period, tick_period())};
    source.inbox = inbox_open(source.period, false);
    return source.inbox ? must_have(mem_copy(&source, sizeof source)) : NULL;
}

static uint64_t builtin_close(struct source *source)
{
    mem_free(source);
    return 0;
}

const struct source_kind builtin_source = {
    .name = "builtin", .check = inbox_check, .open = builtin_open, .close = builtin_close};
