/* Whether a program will load the library, and where the library is. */
#pragma once

#include <stdbool.h>

/* The absolute path of libjitspy.so, which the caller frees, or NULL after saying where it is not. */
char *library_find(void);

/* The file that execvp would run for `name`, which the caller frees, or NULL. */
char *program_find(const char *name);

struct obstacle {
    const char *cause, *remedy; /* NULL if the library will load */
    bool refuses_preload;       /* its loader would complain, or fail */
};

/* Looks at the program at `path`, or at its interpreter if it is a script. */
struct obstacle program_obstacle(const char *path, const char *library);
