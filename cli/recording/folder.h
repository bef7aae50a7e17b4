/* The folder that a recording is written to. Only files that jitspy writes are ever moved or removed:
 * whatever else a user keeps there stays where it is. */
#pragma once

#include "basics.h"

struct recording_folder {
    char *name; /* as the user wrote it */
    char *path; /* absolute */
    int lock;
    bool is_new;
};

/* Creates or empties the folder, and sets an earlier recording in it aside. Returns 0, or a negative errno
 * after saying why. Either way, end with recording_folder_close. */
int recording_folder_open(struct recording_folder *folder, const char *name);

/* Makes the recording that was set aside NAME.old, in place of the one before it. */
void recording_folder_keep(const struct recording_folder *folder);

/* Leaves all as it was before recording_folder_open, which must have succeeded. */
void recording_folder_restore(const struct recording_folder *folder);

void recording_folder_close(struct recording_folder *folder);

/* Moves the recording in the folder `from` into `to`, or removes it for NULL. Returns 0 or a negative errno.
 */
int recording_move(const char *from, const char *to);
