/* The kernel gives one error for all causes, so we work the cause out in the order in which it checks. */
#include "cli/record/attach.h"

#include "cli/probe.h"
#include "cli/record/outside/stop.h"
#include "cli/terminal.h"

#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#define CONTAINER_CURE "In a container, add the capability SYS_PTRACE, or record from outside it"

struct refusal yama_refusal(long scope, bool is_root)
{
    if (scope >= 3)
        return (struct refusal){"kernel.yama.ptrace_scope is 3, which lets no one read another process",
                                "Only a restart with a lower value changes that"};
    if (scope < 1 || is_root)
        return (struct refusal){0};
    return (struct refusal){
        scope == 1
            ? "kernel.yama.ptrace_scope is 1, which lets you read only the processes that jitspy starts"
            : "kernel.yama.ptrace_scope is 2, which lets only root read another process",
        "Use sudo, or 'sudo sysctl kernel.yama.ptrace_scope=0'"};
}

static void explain_denial(uint32_t pid)
{
    long owner = proc_status_number(pid, "Uid:"), scope = probe_number(YAMA_SCOPE_FILE, 0);
    bool is_root = geteuid() == 0;
    if (!is_root && owner >= 0 && owner != geteuid()) {
        const struct passwd *user = getpwuid(owner);
        char *name = user ? clean_text(user->pw_name) : format_text("%ld", owner);
        say("cannot read process %u: it belongs to the user %s. Record as that user, or use sudo", pid, name);
        free(name);
        return;
    }
    char *memory = format_text("/proc/%u/mem", pid);
    struct stat status;
    struct refusal refusal = yama_refusal(scope, is_root);
    if (!is_root && stat(memory, &status) == 0 && status.st_uid != geteuid())
        refusal = (struct refusal){"it has changed its user, or has made itself undumpable", "Use sudo"};
    else if (!refusal.cause)
        refusal = (struct refusal){
            is_root ? "root lacks CAP_SYS_PTRACE here, or a security module forbids it"
                    : "it has capabilities or another group, or a security module forbids it",
            is_root ? CONTAINER_CURE : "Use sudo"};
    say("cannot read process %u: %s. %s", pid, refusal.cause, refusal.cure);
    free(memory);
}

static struct target *open_or_explain(uint32_t pid)
{
    struct task_stat stat;
    if (!proc_read_stat(pid, pid, &stat)) {
        say("there is no process %u. One in a container has another pid outside it: 'docker top' or 'ps' "
            "tells",
            pid);
        return NULL;
    }
    if (stat.has_ended || stat.flags & TASK_IN_KERNEL) {
        say("process %u %s", pid,
            stat.has_ended ? "has ended, or its main thread has"
                           : "is a thread of the kernel, which is not sampled");
        return NULL;
    }
    struct target *target = proc_open_target(pid);
    if (!target && (errno == EACCES || errno == EPERM))
        explain_denial(pid);
    else if (!target)
        say("cannot read process %u: %s", pid, strerror(errno));
    return target;
}

static void read_command(struct attachment *attachment)
{
    enum { LONGEST_COMMAND = 32 << 10 };
    char *path = format_text("/proc/%u/cmdline", attachment->pid);
    FILE *file = fopen(path, "re");
    free(path);
    attachment->text = zeroed(LONGEST_COMMAND + 1, 1);
    size_t size = file ? fread(attachment->text, 1, LONGEST_COMMAND, file) : 0, count = 0;
    if (file)
        fclose(file);
    attachment->argv = zeroed(size + 1, sizeof *attachment->argv);
    /* A program that sets its title leaves empty words behind it. */
    for (char *word = attachment->text; word < attachment->text + size; word += strlen(word) + 1)
        if (*word)
            attachment->argv[count++] = word;
}

static bool has_interpreter(struct target *target)
{
    struct interpreters interpreters = {.target = target};
    interpreters_refresh(&interpreters);
    interpreters_free(&interpreters);
    return interpreters.count;
}

static bool choose_sampler(struct attachment *attachment, bool is_interpreter, enum sampler sampler)
{
    attachment->has_perf = perf_source.check() == 0;
    if (sampler == SAMPLER_PERF)
        return true;
    const char *obstacle = proc_status_number(attachment->pid, "TracerPid:") > 0
                               ? "a debugger or another profiler is attached to it"
                               : stop_obstacle(attachment->has_perf);
    if (!obstacle)
        attachment->stopping = is_interpreter || !attachment->has_perf ? STOP_ALL : STOP_INTERPRETERS;
    else if (!attachment->has_perf)
        say("cannot sample process %u: perf_event_open is not allowed, and %s. 'jitspy doctor' says what "
            "would work",
            attachment->pid, obstacle);
    else if (is_interpreter)
        say("the running threads of process %u get native stacks only: they cannot be stopped, since %s",
            attachment->pid, obstacle);
    return !obstacle || attachment->has_perf;
}

bool attachment_open(struct attachment *attachment, uint32_t pid, enum sampler sampler)
{
    long process = proc_status_number(pid, "Tgid:");
    *attachment = (struct attachment){.pid = process > 0 ? process : pid};
    if (attachment->pid == (uint32_t)getpid()) {
        say("process %u is jitspy itself", pid);
        return false;
    }
    struct target *target = open_or_explain(attachment->pid);
    bool may_attach = target && choose_sampler(attachment, has_interpreter(target), sampler);
    if (may_attach)
        read_command(attachment);
    target_close(target);
    return may_attach;
}

void attachment_close(struct attachment *attachment)
{
    free(attachment->argv);
    free(attachment->text);
}
