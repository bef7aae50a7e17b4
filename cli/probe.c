/* Questions about what this machine allows. */
#include "cli/probe.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

bool probe_under_seccomp(void)
{
    return prctl(PR_GET_SECCOMP) > 0;
}

int probe(int (*attempt)(void))
{
    if (!probe_under_seccomp())
        return attempt();
    /* If SIGCHLD is ignored, there is no status to wait for. */
    sighandler_t before = signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        _exit(-attempt());
    }
    int status = 0, result = child < 0 || waitpid(child, &status, 0) < 0 ? -errno : 0;
    signal(SIGCHLD, before);
    if (result)
        return result;
    return WIFEXITED(status) ? -WEXITSTATUS(status) : -EPERM;
}

long probe_number(const char *path, long otherwise)
{
    char text[32], *end = text;
    FILE *file = fopen(path, "re");
    long number = file && fgets(text, sizeof text, file) ? strtol(text, &end, 10) : 0;
    if (file)
        fclose(file);
    return end > text ? number : otherwise;
}
