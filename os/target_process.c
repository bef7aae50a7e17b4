/* Another process, through its files in /proc. */
#include "os/target.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

struct process_target {
    struct target target;
    int memory;
    struct maps maps;
};

static size_t read_memory(struct target *target, uint64_t address, void *out, size_t size)
{
    return MAX(pread(((struct process_target *)target)->memory, out, size, (off_t)address), 0);
}

static int refresh_mappings(struct target *target)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/maps", target->pid);
    return maps_read_from(&((struct process_target *)target)->maps, path);
}

static bool find_mapping(struct target *target, uint64_t address, int prot, struct mapping *mapping)
{
    return maps_find(&((struct process_target *)target)->maps, address, prot, mapping);
}

static void close_process(struct target *target)
{
    struct process_target *process = (struct process_target *)target;
    close(process->memory);
    maps_free(&process->maps);
    mem_free(process);
}

struct target *target_open_process(int pid)
{
    static const struct target_calls calls = {read_memory, refresh_mappings, find_mapping, close_process};
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/mem", pid);
    struct process_target *process = mem_zalloc(sizeof *process);
    if (!process || (process->memory = open(path, O_RDONLY | O_CLOEXEC)) < 0) {
        mem_free(process);
        return NULL;
    }
    process->target = (struct target){&calls, pid};
    return &process->target;
}
