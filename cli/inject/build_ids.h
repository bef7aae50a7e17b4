/* Gives each file that perf inject wrote a build id of its own. A perf that links libcrypto hashes only the
 * code and its address, and its cache then answers with whichever name those bytes had first. */
#pragma once

#include "vec.h"

/* Changes the ids in the ELF files under `folder` that `output` names, and in `output`. Appends each file's
 * path and a newline to `paths`. Returns 0 or a negative errno. */
int build_ids_renew(const char *output, const char *folder, struct bytes *paths);
