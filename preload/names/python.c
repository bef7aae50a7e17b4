/* CPython 3.12 and later have no JIT to watch, but can call each Python function through a trampoline of its
 * own, and list those in a perf map. */
#include "loaded.h"
#include "preload/os/peek.h"
#include "source.h"

#include <string.h>

#define FIRST_WITH_TRAMPOLINES 0x030c0000

static const char *answer(const char *name, uint64_t caller)
{
    (void)caller;
    if (strcmp(name, "PYTHONPERFSUPPORT") != 0 || !(settings.names & NAMES_PERFMAP))
        return NULL;
    /* Trampolines would turn off the experimental JIT, or replace the jitdump that the user asked for. */
    const char *jit = variable_of_user("PYTHON_JIT");
    if ((jit && jit[0] != '0') || variable_of_user("PYTHON_PERF_JIT_SUPPORT"))
        return NULL;
    struct loaded python;
    unsigned long version;
    bool known = peek_all(loaded_find("Py_Version", &python), &version, sizeof version);
    return known && version >= FIRST_WITH_TRAMPOLINES ? "1" : NULL;
}

const struct source python_source = {.bit = NAMES_PYTHON, .variable = answer};
