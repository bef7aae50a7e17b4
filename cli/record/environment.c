/* The variables that the recorded command gets. */
#include "cli/record/environment.h"

#include "cli/terminal.h"
#include "os/settings.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* Sets `name` to the two lists, either of which may be NULL. */
static void set_joined(const char *name, const char *first, const char *second)
{
    bool both = first && *first && second && *second;
    char *value = format_text("%s%s%s", first ?: "", both ? ":" : "", second ?: "");
    must(setenv(name, value, true));
    free(value);
}

void environment_preload(const char *library)
{
    /* The loader splits the list at these, and knows no quoting. */
    char *entry = strpbrk(library, " :$")
                      ? format_text("/proc/%d/fd/%d", getpid(), open(library, O_RDONLY | O_CLOEXEC))
                      : format_text("%s", library);
    set_joined("LD_PRELOAD", getenv("LD_PRELOAD"), entry);
    free(entry);
    /* Otherwise a program built with AddressSanitizer refuses to start behind any preloaded library. */
    set_joined("ASAN_OPTIONS", "verify_asan_link_order=0", getenv("ASAN_OPTIONS"));
}

void environment_hints(const struct texts *files)
{
    char *here = getcwd(NULL, 0);
    vec_each (file, files) {
        char *path = **file == '/' || !here ? format_text("%s", *file) : format_text("%s/%s", here, *file);
        if (strchr(path, ':'))
            misuse("the path of a hint file cannot hold a colon: %s", path);
        set_joined("JITSPY_HINTS", getenv("JITSPY_HINTS"), path);
        free(path);
    }
    free(here);
}

void environment_settings(const char *jit_folder)
{
    must(setenv("JITSPY_DIR", jit_folder, true));
    must(setenv("JITSPY_OUTPUT", "jitdump", true));
    /* A JIT that makes raw system calls passes no hook that would start the worker, where one is needed. */
    must(setenv("JITSPY_START", "now", true));
    /* We derive the rules of just the functions that are sampled. */
    must(setenv("JITSPY_UNWIND", "registered", false));
    /* Samples are stamped on CLOCK_MONOTONIC. */
    unsetenv("JITDUMP_USE_ARCH_TIMESTAMP");
}

void environment_adopt(void)
{
    /* Only the library knows all the words that this may hold. */
    char *names = format_text("%s", getenv("JITSPY_NAMES") ?: "");
    unsetenv("JITSPY_NAMES");
    must(setenv("JITSPY_WATCH", "poll", true));
    settings_load();
    if (*names)
        must(setenv("JITSPY_NAMES", names, true));
    settings.names = names;
}
