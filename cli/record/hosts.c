/* The recorder's list of hosts. */
#include "cli/record/hosts.h"

struct target *hosts_open_target(struct hosts *hosts, uint32_t pid)
{
    (void)hosts;
    return target_open_process((int)pid);
}
