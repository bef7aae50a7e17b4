/* Real processes, through their files in /proc. */
#include "os/target.h"

#include "os/file.h"
#include "os/loaded.h"
#include "os/map_query.h"
#include "os/page_query.h"
#include "os/safe_read.h"
#include "os/sys.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <time.h>

static const char file_names[TARGET_USERFAULTS][8] = {".", "mem", "maps", "pagemap"};

struct real_target {
    struct target target;
    struct file *proc, *memory; /* of another process */
    struct map_query maps;
    struct page_query pages;
};

static struct real_target *real(struct target *target)
{
    return (struct real_target *)target;
}

static size_t read_memory(struct target *target, uint64_t address, void *out, size_t size)
{
    if (target->is_self)
        return safe_read(address, out, size);
    return MAX(sys(SYS_pread64, file_fd(real(target)->memory), out, size, address), 0);
}

static int refresh_mappings(struct target *target)
{
    return map_query_refresh(&real(target)->maps);
}

static bool find_mapping(struct target *target, uint64_t address, int prot, struct mapping *mapping)
{
    return map_query_find(&real(target)->maps, address, prot, mapping);
}

static void close_target(struct target *target)
{
    file_close(real(target)->proc);
    file_close(real(target)->memory);
    map_query_close(&real(target)->maps);
    page_query_close(&real(target)->pages);
    mem_free(target);
}

static uint64_t read_clock(struct target *target, enum target_clock clock)
{
    /* As clock_getcpuclockid makes it. */
    enum { PID_SHIFT = 3, SCHEDULER_CLOCK = 2 };
    int of_process = target->is_self ? CLOCK_PROCESS_CPUTIME_ID
                                     : (int)(~(unsigned)target->pid << PID_SHIFT | SCHEDULER_CLOCK);
    if (clock == TARGET_NOW)
        return sys_now();
    return sys_clock(clock == TARGET_CPU_TIME ? of_process : CLOCK_THREAD_CPUTIME_ID);
}

static int prepare(struct target *target)
{
    struct real_target *process = real(target);
    if (target->is_self) {
        if (!process->pages.pagemap)
            file_open(&process->pages.pagemap, "/proc/thread-self/pagemap", O_RDONLY);
        return safe_read_prepare();
    }
    /* An address with no memory gives an error, and an address space that is gone the end of the file. */
    char byte;
    return sys(SYS_pread64, file_fd(process->memory), &byte, 1, 0) == 0 ? -ESRCH : 0;
}

static long count_faults(struct target *target)
{
    struct rusage usage = {0};
    if (!target->is_self)
        return -ENOTSUP;
    return sys(SYS_getrusage, RUSAGE_SELF, &usage) ?: usage.ru_minflt + usage.ru_majflt;
}

static int find_resident(struct target *target, struct range range, page_visitor *visit, void *context)
{
    int error = page_query_resident(&real(target)->pages, range, visit, context);
    target->hides_unused_pages = real(target)->pages.without_mincore;
    return error;
}

static int set_tracking(struct target *target, bool on)
{
    struct page_query *pages = &real(target)->pages;
    int error = on && !pages->pagemap ? -ENOENT : 0;
    if (on && !error && target->is_self) {
        int fd = target_open_own_file(TARGET_USERFAULTS);
        error = fd < 0 ? fd : file_adopt(&pages->userfaults, fd);
    }
    if (on && !error)
        error = page_query_start_tracking(pages);
    if (!on || error)
        page_query_stop_tracking(pages);
    return error;
}

static int track(struct target *target, struct range range, bool on)
{
    return page_query_track(&real(target)->pages, range, on);
}

static int find_written(struct target *target, struct range range, bool arm, page_visitor *visit,
                        void *context)
{
    return page_query_written(&real(target)->pages, range, arm, visit, context);
}

static const struct target_calls calls = {
    read_memory,  refresh_mappings, find_mapping, close_target, read_clock,  prepare,
    count_faults, find_resident,    set_tracking, track,        find_written};

static int open_in(const char *proc, enum target_file file)
{
    char path[sizeof((struct target *)0)->proc + sizeof *file_names];
    stpcpy(stpcpy(stpcpy(path, proc), "/"), file_names[file]);
    return sys(SYS_openat, AT_FDCWD, path, (file == TARGET_PROC ? O_PATH : O_RDONLY) | O_CLOEXEC);
}

int target_open_own_file(enum target_file file)
{
    return file == TARGET_USERFAULTS ? page_query_open_userfaults() : open_in("/proc/self", file);
}

struct target *target_open_self(void)
{
    struct real_target *self = mem_zalloc(sizeof *self);
    if (!self)
        return NULL;
    self->target = (struct target){&calls, .is_self = true, .first_object = loaded_first(),
                                   .main_stack = getauxval(AT_RANDOM), .proc = "/proc/self"};
    target_forked(&self->target);
    return &self->target;
}

void target_forked(struct target *self)
{
    self->pid = self->own_pid = sys_pid();
}

struct target *target_adopt(int pid, const int descriptors[TARGET_FILES])
{
    struct real_target *process = mem_zalloc(sizeof *process);
    if (!process)
        return NULL;
    struct target *target = &process->target;
    *target = (struct target){&calls, pid, pid, .hides_unused_pages = true};
    process->pages.without_mincore = process->maps.is_foreign = true;
    snprintf(target->proc, sizeof target->proc, "/proc/%d", pid);
    struct file **files[TARGET_FILES] = {&process->proc, &process->memory, &process->maps.file,
                                         &process->pages.pagemap, &process->pages.userfaults};
    int error = -ENOMEM;
    for (enum target_file file = 0; file < TARGET_FILES; file++) {
        int fd = descriptors[file] < 0 && file != TARGET_USERFAULTS ? open_in(target->proc, file)
                                                                    : descriptors[file];
        if (fd >= 0)
            file_adopt(files[file], fd);
        else if (file == TARGET_MEMORY)
            error = fd;
        /* Unlike a pid, this never comes to mean another process. */
        if (file == TARGET_PROC && process->proc)
            snprintf(target->proc, sizeof target->proc, "/proc/self/fd/%d", file_fd(process->proc));
    }
    if (process->memory)
        return target;
    close_target(target);
    errno = -error;
    return NULL;
}

struct target *target_open_process(int pid)
{
    return target_adopt(pid, (int[TARGET_FILES]){-1, -1, -1, -1, -1});
}

static int duplicate(struct file *file)
{
    return file ? (int)sys(SYS_fcntl, file_fd(file), F_DUPFD_CLOEXEC, 0) : -1;
}

struct target *target_duplicate(const struct target *other)
{
    const struct real_target *process = (const struct real_target *)other;
    struct target *copy =
        target_adopt(other->pid, (int[TARGET_FILES]){duplicate(process->proc), duplicate(process->memory),
                                                     duplicate(process->maps.file), -1, -1});
    if (copy) {
        copy->own_pid = other->own_pid;
        copy->first_object = other->first_object;
        copy->main_stack = other->main_stack;
    }
    return copy;
}

/* True also where it cannot be told: then the process's own view is closed to us. */
static bool shares(const struct target *target, const char *entry)
{
    char theirs[64], ours[64];
    struct stat a, b;
    snprintf(theirs, sizeof theirs, "%s/%s", target->proc, entry);
    snprintf(ours, sizeof ours, "/proc/self/%s", entry);
    return sys(SYS_newfstatat, AT_FDCWD, theirs, &a, 0) || sys(SYS_newfstatat, AT_FDCWD, ours, &b, 0) ||
           (a.st_dev == b.st_dev && a.st_ino == b.st_ino);
}

int target_root(const struct target *target, struct bytes *out)
{
    bool is_ours = target->is_self || (shares(target, "root") && shares(target, "ns/mnt"));
    return is_ours ? bytes_printf(out, "%s", "") : bytes_printf(out, "%s/root", target->proc);
}
