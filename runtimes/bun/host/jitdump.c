/* Has Bun's JavaScriptCore write its jitdump, and takes the records as they are written, so that no file
 * exists. The program reads a copy of the environment, and never asks getenv. */
#include "os/sys.h"
#include "runtimes/bun/dump_stream.h"
#include "runtimes/host.h"

#include <fcntl.h>
#include <linux/memfd.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>

/* JavaScriptCore asks for each of its options in turn, and this one is about the 50th. A script on another
 * runtime may ask for a few. */
enum { FEWEST_OPTIONS_BEFORE = 10 };
/* Out of the way of the program's own, which keep their numbers. */
enum { LOWEST_DESCRIPTOR = 900 };

static atomic_bool is_bun, has_answered, awaits_dump;
static _Atomic unsigned options_asked;
static _Atomic int dump = -1;
static struct dump_stream stream; /* JavaScriptCore writes under a lock */

/* JavaScriptCore aborts unless it can create its dump and map it as code. */
static int make_dump(void)
{
    long low = sys(SYS_memfd_create, "bun-jitdump", MFD_CLOEXEC);
    if (low < 0)
        return -1;
    long marker = sys(SYS_mmap, 0, sys_page_size(), PROT_READ | PROT_EXEC, MAP_PRIVATE, low, 0);
    long high = marker < 0 ? -1
                           : sys(SYS_fcntl, low, F_DUPFD_CLOEXEC,
                                 MIN(sys_limit(RLIMIT_NOFILE) / 8 * 7, (uint64_t)LOWEST_DESCRIPTOR));
    if (marker >= 0)
        sys_unmap((void *)marker, sys_page_size());
    sys(SYS_close, low);
    return (int)high;
}

/* Bun takes the same option from its own variable, and then the dump is the user's. */
static const char *answer(const char *name)
{
    if (strncmp(name, "BUN_", 4) == 0)
        is_bun = true;
    if (strncmp(name, "JSC_", 4) != 0 || options_asked++ < FEWEST_OPTIONS_BEFORE || !is_bun ||
        strcmp(name, "JSC_useJITDump") != 0 || atomic_exchange(&has_answered, true) ||
        variable_of_user("BUN_JSC_useJITDump") || variable_of_user("BUN_JSC_jitDumpDirectory") ||
        variable_of_user("JSC_jitDumpDirectory"))
        return NULL;
    dump = make_dump();
    awaits_dump = dump >= 0;
    return awaits_dump ? "1" : NULL;
}

static int open_instead(const char *prefix)
{
    if (strcmp(prefix, TEMPORARY_JITDUMP) != 0 || !atomic_exchange(&awaits_dump, false))
        return OPEN_AS_ASKED;
    names_takes_writes = true;
    return dump;
}

/* The record comes from another thread, some time after its stamp. The code is kept alive until then. */
static void report(const struct streamed_load *load, const char *name)
{
    uint64_t now = sys_now(), age = sys_clock(CLOCK_MONOTONIC) - load->stamp;
    struct reported_symbol symbol = {{load->address, load->address + load->code_size},
                                     name,
                                     .stamp = age < MIN(now, 60 * SECOND) ? now - age : 0};
    if (is_function_range(symbol.range))
        host_report(&symbol);
}

static size_t write_instead(int descriptor, const struct iovec *pieces, int count)
{
    if (descriptor < 0 || descriptor != dump || count != 1)
        return 0;
    for (struct text rest = {pieces->iov_base, pieces->iov_len}; dump_stream_next(&stream, &rest);)
        report(&stream.start.load, stream.start.name);
    return pieces->iov_len;
}

RUNTIME_HOST(bun, .variable = answer, .open_instead = open_instead, .write_instead = write_instead);
