/* Whole files and folders, for the command. */
#pragma once

#include "basics.h"

#include <stdio.h>

struct contents {
    const uint8_t *bytes; /* aligned for any type */
    size_t size;
    bool mapped;
};

/* Maps a regular file. Returns 0, -EISDIR, -ENODEV for a pipe or a device, or another negative errno. */
int contents_map(const char *path, struct contents *out);

/* As contents_map, but also reads a pipe or a device, of up to `limit` bytes: -EFBIG beyond. */
int contents_read(const char *path, size_t limit, struct contents *out);
void contents_free(struct contents *contents);

/* Creates `path`, which must not exist, with mode 0600. Returns 0 or a negative errno. */
int contents_save(const char *path, const void *bytes, size_t size);

/* Both remove what they can of all in a folder, and follow no symbolic link. The second removes it too. */
void folder_empty(const char *path);
void folder_remove(const char *path);

/* How a file that `jitspy hints` wrote begins. */
#define HINT_FILE_TITLE "# jitspy hints for: "

/* Whether output_create would empty a regular file that has something in it. */
bool output_would_replace(const char *path);

/* Exits with a message if that is a file that this process has read, or one that `jitspy hints` wrote. */
void output_check(const char *path);

/* Opens a command's output, after output_check. It is stdout for NULL and "-". Both exit with a message on
 * failure. */
FILE *output_create(const char *path);
void output_finish(FILE *out, const char *path);

/* True for no bytes, too. */
bool all_zeros(const uint8_t *bytes, size_t size);

const char *path_leaf(const char *path);

/* Whether `path` exists, and is the file or folder `outer` or lies under it. Links are followed. */
bool path_is_within(const char *path, const char *outer);

/* Whether the path that the kernel shows for a mapping is a file's or the vDSO's, not anonymous memory's. */
bool mapping_has_file(const char *path);
