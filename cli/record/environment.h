/* The variables that the recorded command gets. They are set in our own environment. */
#pragma once

#include "cli/options.h"

/* Adds `library` to LD_PRELOAD, behind the user's own. */
void environment_preload(const char *library);

/* Adds the files to JITSPY_HINTS. Exits with a message if one cannot be listed there. */
void environment_hints(const struct texts *files);

/* Sets what the library needs to write into a recording, and nowhere else. */
void environment_settings(const char *jit_folder);

/* Makes the variables our own settings, for the engines of processes that we attach to. */
void environment_adopt(void);
