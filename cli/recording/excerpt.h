/* Copies a window of a rolling recording into an ordinary one. */
#pragma once

#include "cli/recording/reader.h"

/* Fills the empty folder `path` with the samples whose stamps lie in `window`, and all that they need but the
 * symbols. Returns 0, or a negative errno with the folder removed. */
int recording_excerpt(const struct recording *rolling, struct range window, const char *path);

/* Makes the finished rolling recording in `path` an ordinary one of that window. If that fails, it says why,
 * and the recording stays as it is. */
void recording_cut(const char *path, struct range window);
