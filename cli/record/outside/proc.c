/* The formats are those of proc(5). */
#include "cli/record/outside/proc.h"

#include "cli/terminal.h"

#include <dirent.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

enum { PROC_PATH_SIZE = 64 };

static void list_numbers(const char *path, struct task_ids *ids)
{
    ids->count = 0;
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        uint32_t id = strtoul(entry->d_name, NULL, 10);
        if (id)
            must(vec_push(ids, id));
    }
    closedir(folder);
}

void proc_list_processes(struct task_ids *ids)
{
    list_numbers("/proc", ids);
}

void proc_list_threads(uint32_t pid, struct task_ids *ids)
{
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%u/task", pid);
    list_numbers(path, ids);
}

/* Returns a descriptor or a negative errno value. */
static int open_in_task(uint32_t pid, uint32_t tid, const char *name)
{
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%u/task/%u/%s", pid, tid, name);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    return descriptor < 0 ? -errno : descriptor;
}

static int read_text(int descriptor, char *text, size_t room)
{
    ssize_t size = descriptor < 0 ? 0 : pread(descriptor, text, room - 1, 0);
    text[MAX(size, 0)] = '\0';
    return descriptor < 0 ? descriptor : size < 0 ? -errno : 0;
}

static int read_once(uint32_t pid, uint32_t tid, const char *name, char *text, size_t room)
{
    int descriptor = open_in_task(pid, tid, name), error = read_text(descriptor, text, room);
    if (descriptor >= 0)
        close(descriptor);
    return error;
}

/* Returns how many there were. */
static size_t parse_numbers(const char *text, uint64_t *numbers, size_t most)
{
    size_t count = 0;
    for (char *end; count < most; count++, text = end) {
        numbers[count] = strtoull(text, &end, 0);
        if (end == text)
            break;
    }
    return count;
}

bool proc_read_stat(uint32_t pid, uint32_t tid, struct task_stat *stat)
{
    enum { PARENT = 4, FLAGS = 9, USER = 14, KERNEL = 15, START = 22, BLOCKED = 32, CAUGHT = 34, FIELDS };
    char text[1024];
    uint64_t fields[FIELDS];
    read_once(pid, tid, "stat", text, sizeof text);
    /* The name may hold anything. */
    const char *name = strchr(text, '('), *rest = strrchr(text, ')');
    if (!name || !rest || strlen(rest) < strlen(") S") ||
        parse_numbers(rest + strlen(") S"), fields + PARENT, FIELDS - PARENT) != FIELDS - PARENT)
        return false;
    *stat = (struct task_stat){.has_ended = rest[2] == 'Z' || rest[2] == 'X',
                               .parent = fields[PARENT],
                               .flags = fields[FLAGS],
                               .user_ticks = fields[USER],
                               .kernel_ticks = fields[KERNEL],
                               .start_ticks = fields[START],
                               .blocked = fields[BLOCKED],
                               .caught = fields[CAUGHT]};
    memcpy(stat->name, name + 1, MIN((size_t)(rest - name - 1), sizeof stat->name - 1));
    return true;
}

uint64_t task_age(const struct task_stat *stat)
{
    struct timespec time = {0};
    clock_gettime(CLOCK_BOOTTIME, &time);
    uint64_t tick = SECOND / sysconf(_SC_CLK_TCK), now = nanoseconds(time);
    return now - MIN(stat->start_ticks * tick + tick / 2, now);
}

long proc_status_number(uint32_t pid, const char *key)
{
    char text[16 << 10], *rest = text;
    read_once(pid, pid, "status", text, sizeof text);
    for (const char *line; (line = strsep(&rest, "\n"));)
        if (strncmp(line, key, strlen(key)) == 0 && strchr(line, '\t'))
            return strtol(strrchr(line, '\t'), NULL, 10);
    return -1;
}

bool proc_read_times(uint32_t pid, uint32_t tid, int *descriptor, struct task_times *times)
{
    char text[80];
    uint64_t numbers[3];
    bool is_new = *descriptor < 0;
    if (is_new)
        *descriptor = open_in_task(pid, tid, "schedstat");
    read_text(*descriptor, text, sizeof text);
    if (is_new && *descriptor > sysconf(_SC_OPEN_MAX) / 4) {
        close(*descriptor);
        *descriptor = -1;
    }
    if (parse_numbers(text, numbers, COUNT_OF(numbers)) != COUNT_OF(numbers))
        return false;
    *times = (struct task_times){numbers[0], numbers[1], numbers[2]};
    return true;
}

int proc_read_wait(uint32_t pid, uint32_t tid, uint64_t *registers, int32_t *call)
{
    char text[256];
    uint64_t numbers[9]; /* the call, its arguments if there is one, and the two registers */
    int error = read_once(pid, tid, "syscall", text, sizeof text);
    size_t count = parse_numbers(text, numbers, COUNT_OF(numbers));
    if (error || count < 3)
        return error ?: -EBUSY;
    *call = (int32_t)numbers[0];
    registers[REGISTER_SP] = numbers[count - 2];
    registers[REGISTER_PC] = numbers[count - 1];
    return 0;
}

bool proc_shows_threads(void)
{
    struct task_times times = {0};
    int descriptor = -1;
    proc_read_times(getpid(), getpid(), &descriptor, &times);
    if (descriptor >= 0)
        close(descriptor);
    return times.turns && access("/proc/self/syscall", F_OK) == 0;
}

uint64_t proc_auxiliary(const struct target *target, uint64_t type)
{
    Elf64_auxv_t entries[128] = {0};
    read_once(target->pid, target->pid, "auxv", (char *)entries, sizeof entries);
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        if (entries[i].a_type == type)
            return entries[i].a_un.a_val;
    return 0;
}

uint64_t proc_first_object(struct target *target)
{
    uint64_t headers = proc_auxiliary(target, AT_PHDR), count = proc_auxiliary(target, AT_PHNUM), bias = 0;
    struct range dynamic = {0};
    Elf64_Phdr header;
    for (size_t i = 0;
         i < count && target_read_all(target, headers + i * sizeof header, &header, sizeof header); i++) {
        if (header.p_type == PT_PHDR)
            bias = headers - header.p_vaddr;
        else if (header.p_type == PT_DYNAMIC)
            dynamic = (struct range){bias + header.p_vaddr, bias + header.p_vaddr + header.p_memsz};
    }
    Elf64_Dyn entry;
    for (uint64_t at = dynamic.start;
         at < dynamic.end && target_read_all(target, at, &entry, sizeof entry) && entry.d_tag != DT_NULL;
         at += sizeof entry)
        if (entry.d_tag == DT_DEBUG && entry.d_un.d_ptr)
            return target_get(target, uint64_t, entry.d_un.d_ptr + offsetof(struct r_debug, r_map));
    return 0;
}

struct target *proc_open_target(uint32_t pid)
{
    struct target *target = target_open_process((int)pid);
    if (!target)
        return NULL;
    long own_pid = proc_status_number(pid, "NSpid:");
    target->own_pid = own_pid > 0 ? (int)own_pid : (int)pid;
    target->uid = proc_status_number(pid, "Uid:");
    target->first_object = proc_first_object(target);
    target->main_stack = proc_auxiliary(target, AT_RANDOM);
    return target;
}
