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

/* The same as a stream to write. Returns NULL and sets errno. */
FILE *file_create(const char *path);

/* Whether one of the functions above has read this file, which no output may then replace. */
bool contents_were_read(const char *path);

/* Keeps no more track of that: for a command that has no output, and reads for weeks or on several threads.
 */
void contents_allow_outputs(void);

/* Renames a file, or removes it if `to` is NULL. Returns 0, also if there is none, or a negative errno. */
int file_move(const char *from, const char *to);

/* The same for the files in and under a folder whose names `is_ours` accepts. Folders that this empties go
 * too. It follows no symbolic link. */
int folder_move(const char *from, const char *to, bool (*is_ours)(const char *name));

/* How a file that `jitspy hints` wrote begins. */
#define HINT_FILE_TITLE "# jitspy hints for: "
/* The same for `jitspy learn`. */
#define LEARNED_FILE_TITLE "# jitspy learned from: "

/* True for no bytes, too. */
bool all_zeros(const uint8_t *bytes, size_t size);

/* $TMPDIR, or /tmp if that is unset or empty. */
const char *temporary_folder(void);

const char *path_leaf(const char *path);

/* Whether `path` exists, and is the file or folder `outer` or lies under it. Links are followed. */
bool path_is_within(const char *path, const char *outer);

/* Whether the path that the kernel shows for a mapping is a file's or the vDSO's, not anonymous memory's. */
bool mapping_has_file(const char *path);
