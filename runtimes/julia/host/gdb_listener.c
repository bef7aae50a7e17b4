/* Has Julia register its code through the GDB JIT interface, which it does only when asked. */
#include "os/loaded.h"
#include "runtimes/host.h"

#include <string.h>

static const char *answer(const char *name)
{
    struct loaded julia;
    bool asks = strcmp(name, "ENABLE_GDBLISTENER") == 0 && names_allow(settings.names, "gdb");
    return asks && loaded_find("jl_ver_major", &julia) ? "1" : NULL;
}

RUNTIME_HOST(julia, .variable = answer);
