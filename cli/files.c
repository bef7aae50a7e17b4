/* Reading and writing whole files. */
#include "cli/files.h"

#include "cli/terminal.h"
#include "vec.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_CHUNK = 1 << 16 };

struct inode_number {
    dev_t device;
    ino_t inode;
};

/* Every regular file that has been read, which no output may replace. */
static struct identities VEC(struct inode_number) inputs;
static bool allows_outputs;

static struct inode_number identity_of(const struct stat *status)
{
    return (struct inode_number){status->st_dev, status->st_ino};
}

static bool is_file(const struct stat *status, struct inode_number identity)
{
    return status->st_dev == identity.device && status->st_ino == identity.inode;
}

static int map_descriptor(int descriptor, struct contents *out)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return -errno;
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? -EISDIR : -ENODEV;
    if (status.st_size == 0)
        return 0;
    if (!allows_outputs)
        must(vec_push(&inputs, identity_of(&status)));
    void *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED)
        return -errno;
    *out = (struct contents){bytes, status.st_size, true};
    return 0;
}

int contents_map(const char *path, struct contents *out)
{
    *out = (struct contents){0};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return -errno;
    int error = map_descriptor(descriptor, out);
    close(descriptor);
    return error;
}

static int read_descriptor(int descriptor, size_t limit, struct contents *out)
{
    struct bytes all = {0};
    ssize_t got;
    do {
        must(vec_reserve(&all, READ_CHUNK));
        got = read(descriptor, all.items + all.count, READ_CHUNK);
        all.count += MAX(got, 0);
    } while (got > 0 && all.count <= limit);
    *out = (struct contents){all.items, all.count, false};
    return got < 0 ? -errno : 0;
}

int contents_read(const char *path, size_t limit, struct contents *out)
{
    *out = (struct contents){0};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return -errno;
    int error = map_descriptor(descriptor, out);
    if (error == -ENODEV) {
        error = read_descriptor(descriptor, limit, out);
        if (!error && out->size > limit)
            error = -EFBIG;
    }
    close(descriptor);
    if (error)
        contents_free(out);
    return error;
}

void contents_free(struct contents *contents)
{
    if (contents->mapped)
        munmap((void *)contents->bytes, contents->size);
    else
        mem_free((void *)contents->bytes);
    *contents = (struct contents){0};
}

int contents_save(const char *path, const void *bytes, size_t size)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return -errno;
    int error = 0;
    for (size_t done = 0; done < size && !error;) {
        ssize_t wrote = write(descriptor, (const char *)bytes + done, size - done);
        if (wrote >= 0)
            done += wrote;
        else if (errno != EINTR)
            error = -errno;
    }
    if (close(descriptor) != 0 && !error)
        error = -errno;
    if (error)
        unlink(path);
    return error;
}

FILE *file_create(const char *path)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return descriptor < 0 ? NULL : must_have(fdopen(descriptor, "w"));
}

int file_move(const char *from, const char *to)
{
    return (to ? rename(from, to) : unlink(from)) == 0 || errno == ENOENT ? 0 : -errno;
}

int folder_move(const char *from, const char *to, bool (*is_ours)(const char *name))
{
    struct stat status;
    if (lstat(from, &status) != 0)
        return 0;
    if (!S_ISDIR(status.st_mode))
        return !S_ISLNK(status.st_mode) && is_ours(path_leaf(from)) ? file_move(from, to) : 0;
    if (to && mkdir(to, 0700) != 0 && errno != EEXIST)
        return -errno;
    struct dirent **entries = NULL;
    int count = scandir(from, &entries, NULL, NULL), error = 0;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        char *source = format_text("%s/%s", from, name), *target = to ? format_text("%s/%s", to, name) : NULL;
        if (!error && strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
            error = folder_move(source, target, is_ours);
        free(source);
        free(target);
        free(entries[i]);
    }
    free(entries);
    rmdir(from);
    return error;
}

bool contents_were_read(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    vec_each (input, &inputs)
        if (is_file(&status, *input))
            return true;
    return false;
}

void contents_allow_outputs(void)
{
    allows_outputs = true;
}

bool all_zeros(const uint8_t *bytes, size_t size)
{
    return !size || (!bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0);
}

const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

const char *path_leaf(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool path_is_within(const char *path, const char *outer)
{
    struct stat status, wanted;
    char *real = stat(outer, &wanted) == 0 ? realpath(path, NULL) : NULL;
    bool found = false;
    for (char *slash; real && !found && (slash = strrchr(real, '/')); *slash = '\0')
        found = stat(real, &status) == 0 && is_file(&status, identity_of(&wanted));
    free(real);
    return found;
}

bool mapping_has_file(const char *path)
{
    static const char *const anonymous[] = {"//anon", "/memfd:", "/dev/zero", "/anon_hugepage", "/SYSV"};
    for (size_t i = 0; i < COUNT_OF(anonymous); i++)
        if (strncmp(path, anonymous[i], strlen(anonymous[i])) == 0)
            return false;
    return path[0] == '/' || strcmp(path, "[vdso]") == 0;
}
