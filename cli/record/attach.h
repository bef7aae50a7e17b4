/* Whether we may attach to a running process, and with which sampler. */
#pragma once

#include "cli/record/outside/poller.h"
#include "cli/record/source.h"

struct attachment {
    uint32_t pid;
    char **argv; /* its command line */
    char *text;  /* of that */
    enum stopping stopping;
    bool has_perf;
};

/* `pid` may be any thread's. Returns false after saying why not, and what would help. */
bool attachment_open(struct attachment *attachment, uint32_t pid, enum sampler sampler);
/* Accepts a zeroed one. */
void attachment_close(struct attachment *attachment);

struct refusal {
    const char *cause, *cure; /* NULL if there is none */
};

/* Why Yama, with that value of kernel.yama.ptrace_scope, keeps us from a process that we did not start. */
struct refusal yama_refusal(long scope, bool is_root);
#define YAMA_SCOPE_FILE "/proc/sys/kernel/yama/ptrace_scope"
