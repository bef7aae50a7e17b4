/* Follows a file that another writer appends to, rewrites or replaces. It holds no descriptor between
 * calls, and a poll of a file that did not change costs one stat. For the engine only. */
#pragma once

#include "vec.h"

struct follow {
    char *path;
    uint64_t offset;     /* of the first byte that was not read yet */
    struct bytes unread; /* read, but not consumed yet */
    bool restarted;      /* the file was rewritten, and `unread` is its start. For the caller to clear. */
    uint32_t owner;      /* the file's uid */

    uint64_t device, inode, changed; /* as of the last read that reached the end */
    uint64_t tail_hash;              /* of the last `tail_size` bytes before `offset` */
    size_t tail_size;
};

/* Starts at `offset` in the file at the absolute `path`, which need not exist yet. Returns 0 or -ENOMEM. */
int follow_open(struct follow *follow, const char *path, uint64_t offset);

/* Accepts a zeroed one. */
void follow_close(struct follow *follow);

/* Appends the next piece of the file to `unread`. Returns its size, 0 if there is nothing new, or a negative
 * errno value: -ENOENT while there is no file, -ESPIPE if it is not a regular one. */
long follow_read(struct follow *follow);

/* Drops the first `size` bytes of `unread`. */
void follow_consume(struct follow *follow, size_t size);
