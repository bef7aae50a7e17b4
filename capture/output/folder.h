/* Paths from the settings, and the folder that the dump goes into. Paths are text in a struct bytes. */
#pragma once

#include "capture/output/owner.h"
#include "name.h"

/* Appends `path`, behind the folder that the process started in if it is relative. Returns 0 or -ENOMEM. */
int folder_resolve(const struct settings *settings, struct bytes *out, struct text path);

/* Makes JITSPY_DIR or a new default folder, and sets `folder`. A default one that is there already, a fork
 * parent's, is kept if we may write to it. Returns 0, or a negative errno value after a warning. */
int folder_make(struct file_owner *owner, struct bytes *folder);

/* Makes a new folder inside `folder`, which becomes that. Returns 0 or a negative errno value. */
int folder_make_inside(struct bytes *folder);

/* Whether both lead to the same name in the same folder, where there need be no file. */
bool folder_same_path(const char *first, const char *second);
