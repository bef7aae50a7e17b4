/* A descriptor keeps a file through a rename or a deletion, and its inode from being used again. Only a copy
 * keeps it through a write. */
#include "cli/record/held_files.h"

#include "cli/files.h"
#include "cli/intern.h"
#include "cli/record/file_search.h"
#include "cli/symbols/elf.h"
#include "cli/terminal.h"
#include "hash.h"
#include "hashmap.h"

#include <elf.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

/* A copy takes about half a millisecond for each MiB. */
enum { LARGEST_COPY = 16 << 20, ALL_COPIES = 256 << 20 };

struct held_file {
    uint32_t number;
    char *path;
    int original;     /* or -1 */
    _Atomic int copy; /* or -1 */
    uint32_t pid;     /* that it was first seen in */
    uint64_t modified, digest;
};

static struct held_files VEC(struct held_file *) files;
static struct intern identities;
static struct hashmap latest; /* by identity */
/* For held_file_open, which any thread may call. */
static pthread_mutex_t files_lock = PTHREAD_MUTEX_INITIALIZER;

/* The headers, the build id and the end of the symbols: enough to tell a rewritten file from a touched one.
 */
static uint64_t digest_of(int descriptor, const struct stat *status)
{
    enum { END = 4096 };
    struct {
        off_t size;
        uint8_t first[END], last[END];
    } ends = {.size = status->st_size};
    if (pread(descriptor, ends.first, END, 0) < 0 ||
        pread(descriptor, ends.last, END, MAX(ends.size - END, 0)) < 0)
        return 0;
    return hash_bytes(&ends, sizeof ends);
}

static bool is_intact(const struct held_file *file, int descriptor)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 && digest_of(descriptor, &status) == file->digest;
}

static bool is_current(const struct held_file *file, uint32_t pid, const struct mapping *mapping)
{
    struct stat status;
    /* An inode that we do not hold may have gone to another file. */
    if (file->original < 0)
        return file->pid == pid || !mapping->inode;
    return mapping->shared ||
           (fstat(file->original, &status) == 0 && nanoseconds(status.st_mtim) == file->modified);
}

/* Half of all descriptors are for files. */
static bool has_room_for(int descriptor)
{
    return descriptor < sysconf(_SC_OPEN_MAX) / 2;
}

static void hold(struct held_file *file, struct hosts *hosts, const struct mapping *mapping, uint64_t stamp)
{
    if (strcmp(mapping->path, "[vdso]") == 0) {
        file->copy = vdso_open();
        return;
    }
    struct stat status;
    int descriptor = file_search(hosts, file->pid, mapping, stamp);
    if (descriptor < 0) {
        file->copy = mapping->shared ? -1 : file_rebuild(hosts, file->pid, mapping);
    } else if (fstat(descriptor, &status) == 0) {
        file->modified = nanoseconds(status.st_mtim);
        file->digest = digest_of(descriptor, &status);
    }
    if (descriptor >= 0 && has_room_for(descriptor))
        file->original = descriptor;
    else if (descriptor >= 0)
        close(descriptor);
}

static char *without_deleted(const char *path)
{
    static const char mark[] = " (deleted)";
    size_t length = strlen(path), mark_length = sizeof mark - 1;
    bool marked = length > mark_length && strcmp(path + length - mark_length, mark) == 0;
    return format_text("%.*s", (int)(marked ? length - mark_length : length), path);
}

static bool is_elf(const struct held_file *file)
{
    char magic[SELFMAG];
    return pread(MAX(file->original, (int)file->copy), magic, SELFMAG, 0) == SELFMAG &&
           memcmp(magic, ELFMAG, SELFMAG) == 0;
}

struct held_file *held_file_get(struct hosts *hosts, uint32_t pid, const struct mapping *mapping,
                                uint64_t stamp)
{
    /* A JIT shares its memfd between two mappings; the loader maps a library's privately. */
    bool is_memfd = strncmp(mapping->path, "/memfd:", strlen("/memfd:")) == 0;
    if (is_memfd ? mapping->shared : !mapping_has_file(mapping->path))
        return NULL;
    uint32_t identity =
        intern_add(&identities, (uint64_t[]){mapping->device, mapping->inode}, 2 * sizeof(uint64_t));
    struct held_file *file = hashmap_pointer(&latest, identity);
    if (!file || !is_current(file, pid, mapping)) {
        file = must_have(mem_alloc(sizeof *file));
        *file = (struct held_file){files.count + 1, without_deleted(mapping->path), -1, -1, .pid = pid};
        must(hashmap_put(&latest, (struct hashmap_entry){identity, {file}}));
        hold(file, hosts, mapping, stamp);
        pthread_mutex_lock(&files_lock);
        must(vec_push(&files, file));
        pthread_mutex_unlock(&files_lock);
    }
    return is_memfd && !is_elf(file) ? NULL : file;
}

/* Package managers replace a file by renaming another. */
static bool may_be_overwritten(const struct held_file *file, const struct stat *status)
{
    bool is_packaged = strncmp(file->path, "/usr/", strlen("/usr/")) == 0 &&
                       strncmp(file->path, "/usr/local/", strlen("/usr/local/")) != 0;
    return !is_packaged && status->st_nlink && (status->st_uid == geteuid() || geteuid() == 0);
}

void held_file_preserve(struct held_file *file)
{
    static uint64_t copied;
    struct stat status;
    if (file->copy >= 0 || fstat(file->original, &status) != 0 || !may_be_overwritten(file, &status) ||
        status.st_size > LARGEST_COPY || copied + status.st_size > ALL_COPIES)
        return;
    int copy = memfd_create("copy", MFD_CLOEXEC);
    if (copy < 0)
        return;
    if (has_room_for(copy) && sendfile(copy, file->original, &(off_t){0}, status.st_size) == status.st_size &&
        is_intact(file, copy)) {
        file->copy = copy;
        copied += status.st_size;
    } else {
        close(copy);
    }
}

uint32_t held_file_number(const struct held_file *file)
{
    return file->number;
}

const char *held_file_path(const struct held_file *file)
{
    return file->path;
}

int held_file_open(uint32_t number)
{
    pthread_mutex_lock(&files_lock);
    const struct held_file *file = number && number <= files.count ? files.items[number - 1] : NULL;
    pthread_mutex_unlock(&files_lock);
    if (!file)
        return -1;
    if (file->copy >= 0)
        return fcntl(file->copy, F_DUPFD_CLOEXEC, 0);
    int descriptor = file->original >= 0 ? fcntl(file->original, F_DUPFD_CLOEXEC, 0)
                     : file->digest      ? file_open_regular(file->path)
                                         : -1;
    if (descriptor < 0 || is_intact(file, descriptor))
        return descriptor;
    close(descriptor);
    return -1;
}
