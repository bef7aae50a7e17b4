/* Tells a file that grew from one that was rewritten by the last bytes that were read of it. */
#include "capture/output/follow.h"

#include "hash.h"
#include "os/file.h"
#include "os/sys.h"

#include <fcntl.h>

enum { PIECE_SIZE = 64 * 1024, TAIL_SIZE = 256 };

int follow_open(struct follow *follow, const char *path, uint64_t offset)
{
    *follow = (struct follow){.path = mem_copy(path, strlen(path)), .offset = offset};
    return follow->path ? 0 : -ENOMEM;
}

void follow_close(struct follow *follow)
{
    mem_free(follow->path);
    vec_free(&follow->unread);
    *follow = (struct follow){0};
}

static void restart(struct follow *follow)
{
    follow->offset = follow->unread.count = follow->tail_size = 0;
    follow->restarted = true;
}

/* Reads the old tail along with the new piece, so that both are of one version of the file. */
static long read_piece(struct follow *follow, struct file *file, uint64_t file_size)
{
    for (;; restart(follow)) {
        size_t tail = follow->tail_size, wanted = tail + MIN(file_size - follow->offset, PIECE_SIZE);
        if (vec_reserve(&follow->unread, wanted + 1))
            return -ENOMEM;
        uint8_t *bytes = follow->unread.items + follow->unread.count;
        long size = file_read(file, follow->offset - tail, bytes, wanted);
        if (size < 0)
            return size;
        if (tail && ((size_t)size < tail || hash_bytes(bytes, tail) != follow->tail_hash))
            continue;
        follow->tail_size = MIN((size_t)size, TAIL_SIZE);
        follow->tail_hash = hash_bytes(bytes + size - follow->tail_size, follow->tail_size);
        size -= (long)tail;
        memmove(bytes, bytes + tail, size);
        follow->unread.count += size;
        follow->offset += size;
        return size;
    }
}

long follow_read(struct follow *follow)
{
    struct stat status;
    long result = sys(SYS_newfstatat, AT_FDCWD, follow->path, &status, 0);
    if (result)
        return result;
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? -EISDIR : -ESPIPE;
    uint64_t size = status.st_size, changed = status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec;
    bool replaced = follow->inode && (follow->inode != status.st_ino || follow->device != status.st_dev);
    if (replaced || size < follow->offset)
        restart(follow);
    follow->device = status.st_dev;
    follow->inode = status.st_ino;
    follow->owner = status.st_uid;
    if (size == follow->offset && (!size || changed == follow->changed)) {
        if (!follow->unread.count)
            vec_free(&follow->unread);
        return 0;
    }

    struct file *file;
    if ((result = file_open(&file, follow->path, O_RDONLY)))
        return result;
    result = read_piece(follow, file, size);
    file_close(file);
    if (follow->offset == size)
        follow->changed = changed;
    return result;
}

void follow_consume(struct follow *follow, size_t size)
{
    if (!size)
        return;
    follow->unread.count -= size;
    memmove(follow->unread.items, follow->unread.items + size, follow->unread.count);
}
