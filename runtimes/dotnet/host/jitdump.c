/* Has .NET write its jitdump, which unlike its perf map names ReadyToRun code too, and takes the records as
 * they are written, so that no file exists. */
#include "jitdump.h"

#include "os/loaded.h"
#include "os/sys.h"
#include "runtimes/dotnet/host/switches.h"
#include "runtimes/host.h"

#include <fcntl.h>
#include <linux/memfd.h>
#include <stdatomic.h>
#include <string.h>

/* A load's record, before the name and the code. */
struct dotnet_load {
    uint32_t kind, size;
    uint64_t stamp;
    uint32_t pid, tid;
    uint64_t mapped_at, address, code_size, index;
};

static atomic_bool is_recognised, awaits_dump;
static _Atomic int dump = -1;

/* The runtime asks for a few variables of its own before it copies the environment. */
static const char *notice_runtime(const char *name)
{
    struct loaded runtime;
    if (is_recognised || (strncmp(name, "DOTNET_", 7) != 0 && strncmp(name, "COMPlus_", 8) != 0))
        return NULL;
    /* The runtime exports the one as a library, and the other in a program that is published as a single
     * file. */
    if (!loaded_find("coreclr_initialize", &runtime) && !loaded_find("DotNetRuntimeInfo", &runtime))
        return NULL;
    /* A map or a jitdump that the user asked for is read from its file. */
    if (!atomic_exchange(&is_recognised, true) && !variable_of_user("DOTNET_PerfMapEnabled") &&
        !variable_of_user("COMPlus_PerfMapEnabled"))
        awaits_dump = switches_add(runtime.bias, host_is_recorded());
    return NULL;
}

static int open_instead(const char *prefix)
{
    if (!awaits_dump)
        return OPEN_AS_ASKED;
    switches_leave_environment();
    /* Before .NET 7 a map and a list of images come with the jitdump. */
    if (strcmp(prefix, "jit-") != 0)
        return (int)sys(SYS_openat, AT_FDCWD, "/dev/null", O_WRONLY | O_CLOEXEC);
    awaits_dump = false;
    /* The runtime writes a header to it, and maps that. */
    dump = (int)sys(SYS_memfd_create, "dotnet-jitdump", MFD_CLOEXEC);
    if (dump < 0)
        switches_erase_copies();
    return dump;
}

static void report(const struct dotnet_load *load, const char *name)
{
    struct reported_symbol symbol = {
        .range = {load->address, load->address + load->code_size}, .name = name, .stamp = sys_now()};
    if (!is_function_range(symbol.range))
        return;
    bool is_method = strncmp(name, "stub", 4) != 0;
    /* The runtime has started its JIT by the time that it readies the program's first method. */
    if (is_method && !strstr(name, "[System.Private.CoreLib] "))
        switches_erase_copies();
    /* A block of stubs may not be readable yet, and precompiled code stays where it is. */
    if (is_method && !strstr(name, ")[PreJ"))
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

RUNTIME_HOST(dotnet, .variable = notice_runtime, .generator_seen = switches_leave_environment,
             .open_instead = open_instead, .write_instead = write_instead);
