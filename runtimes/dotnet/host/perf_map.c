/* Has .NET write its perf map. The runtime reads a copy of the whole environment, not getenv, so the variable
 * is added for real: when its launcher, which runs first, asks for variables of its own. */
#include "os/loaded.h"
#include "os/sys.h"
#include "runtimes/host.h"

#include <string.h>
#include <unistd.h>

/* 3 is the map alone, without a jitdump. */
static char setting[] = "DOTNET_PerfMapEnabled=3";

/* Unlike setenv it frees nothing that another thread may be reading. */
static void add_to_environment(char *entry)
{
    size_t count = 0;
    while (environ && environ[count])
        count++;
    char **longer = sys_map((count + 2) * sizeof *longer);
    if (!longer)
        return;
    for (size_t i = 0; i < count; i++)
        longer[i] = environ[i];
    longer[count] = entry;
    __atomic_store_n(&environ, longer, __ATOMIC_RELEASE);
}

static const char *answer(const char *name)
{
    if ((strncmp(name, "DOTNET_", 7) != 0 && strncmp(name, "COREHOST_", 9) != 0) ||
        !names_allow(settings.names, "perfmap"))
        return NULL;
    /* The launcher's library, or the runtime itself in a program published as a single file. */
    static bool recognised;
    struct loaded object;
    if (recognised || (!loaded_find("hostfxr_main", &object) && !loaded_find("DotNetRuntimeInfo", &object)))
        return NULL;
    recognised = true;
    if (!variable_of_user("DOTNET_PerfMapEnabled") && !variable_of_user("COMPlus_PerfMapEnabled")) {
        add_to_environment(setting);
        host_map_set_caused();
    }
    return NULL;
}

RUNTIME_HOST(dotnet, .variable = answer);
