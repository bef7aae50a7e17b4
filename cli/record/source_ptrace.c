/* The sampler for an interpreter that we attach to, and for any process where perf is not allowed. The poller
 * does all the work. */
#include "cli/record/source.h"
#include "cli/terminal.h"

static struct source *ptrace_open(uint64_t period)
{
    struct source source = {.kind = &ptrace_source, .period = period};
    return must_have(mem_copy(&source, sizeof source));
}

static uint64_t ptrace_close(struct source *source)
{
    mem_free(source);
    return 0;
}

const struct source_kind ptrace_source = {
    .name = "ptrace", .check = poller_check, .open = ptrace_open, .close = ptrace_close};
