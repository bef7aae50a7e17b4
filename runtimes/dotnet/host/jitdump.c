/* Has .NET write its jitdump, which unlike its perf map names ReadyToRun code too, and takes the records as
 * they are written, so that no file exists. The runtime reads a copy of the environment that it makes as it
 * starts: the switches are in the real one from its loading until then, before any managed code runs. */
#include "jitdump.h"

#include "os/loaded.h"
#include "os/sys.h"
#include "runtimes/host.h"

#include <fcntl.h>
#include <linux/memfd.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

/* 2 is the jitdump without the map. */
static char dump_switch[] = "DOTNET_PerfMapEnabled=2";
static char inlining_switch[] = "DOTNET_RichDebugInfo=1";

/* A load's record, before the name and the code. */
struct dotnet_load {
    uint32_t kind, size;
    uint64_t stamp;
    uint32_t pid, tid;
    uint64_t mapped_at, address, code_size, index;
};

static atomic_bool is_recognised, is_in_environment, awaits_dump;
static _Atomic int dump = -1;

/* Unlike setenv it frees nothing that another thread may be reading. */
static bool add_switches(bool with_dump, bool with_inlining)
{
    size_t count = 0;
    while (environ && environ[count])
        count++;
    char **longer = sys_map((count + 3) * sizeof *longer);
    if (!longer)
        return false;
    for (size_t i = 0; i < count; i++)
        longer[i] = environ[i];
    if (with_dump)
        longer[count++] = dump_switch;
    if (with_inlining)
        longer[count] = inlining_switch;
    __atomic_store_n(&environ, longer, __ATOMIC_RELEASE);
    return true;
}

/* In place, since the host may have changed other entries meanwhile. */
static void remove_switches(void)
{
    if (!atomic_exchange(&is_in_environment, false) || !environ)
        return;
    char **kept = environ;
    for (char **entry = environ; *entry; entry++)
        if (*entry != dump_switch && *entry != inlining_switch)
            *kept++ = *entry;
    *kept = NULL;
}

static const char *notice_runtime(const char *name)
{
    struct loaded object;
    if (is_recognised || (strncmp(name, "DOTNET_", 7) != 0 && strncmp(name, "COMPlus_", 8) != 0))
        return NULL;
    /* The second is what a program that is published as a single file exports. */
    if (!loaded_find("coreclr_initialize", &object) && !loaded_find("DotNetRuntimeInfo", &object))
        return NULL;
    if (atomic_exchange(&is_recognised, true))
        return NULL;
    /* A map or a jitdump that the user asked for is read from its file. */
    bool with_dump =
        !variable_of_user("DOTNET_PerfMapEnabled") && !variable_of_user("COMPlus_PerfMapEnabled");
    is_in_environment = add_switches(with_dump, host_is_recorded());
    awaits_dump = with_dump && is_in_environment;
    return NULL;
}

static int open_instead(const char *prefix)
{
    if (!awaits_dump)
        return OPEN_AS_ASKED;
    remove_switches();
    /* Before .NET 7 a map and a list of images come with the jitdump. */
    if (strcmp(prefix, "jit-") != 0)
        return (int)sys(SYS_openat, AT_FDCWD, "/dev/null", O_WRONLY | O_CLOEXEC);
    awaits_dump = false;
    /* The runtime writes a header to it, and maps that. */
    return dump = (int)sys(SYS_memfd_create, "dotnet-jitdump", MFD_CLOEXEC);
}

static void report(const struct dotnet_load *load, const char *name)
{
    struct reported_symbol symbol = {
        .range = {load->address, load->address + load->code_size}, .name = name, .stamp = sys_now()};
    if (!is_function_range(symbol.range))
        return;
    /* A block of stubs may not be readable yet, and precompiled code stays where it is. */
    if (strncmp(name, "stub", 4) != 0 && !strstr(name, ")[PreJ"))
        symbol.code = (const uint8_t *)load->address;
    host_report(&symbol);
}

/* A load comes in one call, with its fixed part and its name as the first two pieces. The descriptor alone
 * does not tell: the runtime closes it after a failure, and then the program may get its number. */
static size_t write_instead(int descriptor, const struct iovec *pieces, int count)
{
    if (descriptor < 0 || descriptor != dump || count < 2 || pieces[0].iov_len != sizeof(struct dotnet_load))
        return 0;
    const struct dotnet_load *load = pieces[0].iov_base;
    size_t size = 0;
    for (int i = 0; i < count; i++)
        size += pieces[i].iov_len;
    if (load->kind != JITDUMP_LOAD || load->size != size || load->mapped_at != load->address ||
        !memchr(pieces[1].iov_base, '\0', pieces[1].iov_len))
        return 0;
    report(load, pieces[1].iov_base);
    return size;
}

RUNTIME_HOST(dotnet, .variable = notice_runtime, .maker_seen = remove_switches, .open_instead = open_instead,
             .write_instead = write_instead);
