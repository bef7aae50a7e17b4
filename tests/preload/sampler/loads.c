/* loads SCENARIO PLUGIN OTHER: programs that load plugin_lib.so and other_lib.so in ways that hide the file.
 */
#include "tests/preload/sampler/burn.h"
#include "tests/support/scenario.h"
#include "tests/support/toy.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define COPY "./copy.so"

static void copy_to(int descriptor, const char *path)
{
    int source = open(path, O_RDONLY);
    MUST(source >= 0 && descriptor >= 0 && sendfile(descriptor, source, NULL, MIB) > 0 && !close(source));
}

static void unpack(const char *path)
{
    int descriptor = open(COPY, O_WRONLY | O_CREAT | O_TRUNC, 0700);
    copy_to(descriptor, path);
    MUST(!close(descriptor));
}

__attribute__((always_inline)) static inline void run(void *library, const char *name)
{
    void (*function)(void) = library ? (void (*)(void))dlsym(library, name) : NULL;
    MUST(function);
    function();
    MUST(!dlclose(library));
}

NAMED static void first_turn(void *library)
{
    run(library, "plugin");
}

NAMED static void second_turn(void *library)
{
    run(library, "other");
}

static void load_and_delete(const char *name)
{
    unpack(scenario_word(0));
    void *library = dlopen(name, RTLD_NOW);
    MUST(!unlink(COPY));
    first_turn(library);
}

static void deleted(void)
{
    load_and_delete(COPY);
}

/* Only the loader learns where the file is. */
static void searched_and_deleted(void)
{
    load_and_delete("copy.so");
}

static void from_memfd(void)
{
    char path[32];
    int descriptor = memfd_create("plugin", 0);
    copy_to(descriptor, scenario_word(0));
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    void *library = dlopen(path, RTLD_NOW);
    MUST(!close(descriptor));
    first_turn(library);
}

/* Each gets the address that the other has left. */
static void in_turn(void)
{
    first_turn(dlopen(scenario_word(0), RTLD_NOW));
    second_turn(dlopen(scenario_word(1), RTLD_NOW));
    first_turn(dlopen(scenario_word(0), RTLD_NOW));
}

/* And its path and its inode too. */
static void overwritten(void)
{
    unpack(scenario_word(0));
    first_turn(dlopen(COPY, RTLD_NOW));
    unpack(scenario_word(1));
    second_turn(dlopen(COPY, RTLD_NOW));
}

SCENARIO_MAIN(PLAY(deleted), PLAY(searched_and_deleted), PLAY(from_memfd), PLAY(in_turn), PLAY(overwritten))
