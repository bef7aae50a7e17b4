/* Has PHP write its perf map, for perf, and takes the lines so that no file exists. The program could read
 * the switch. So it is on only while the JIT's code is writable, when no PHP code runs. */
#include "os/sys.h"
#include "runtimes/host.h"
#include "runtimes/line_stream.h"
#include "runtimes/php/code_list.h"
#include "runtimes/php/host/debug_switch.h"

#include <stdatomic.h>
#include <sys/mman.h>

/* From zend_jit.h. */
enum { ZEND_JIT_DEBUG_PERF = 1 << 4, ZEND_JIT_DEBUG_PERF_DUMP = 1 << 5 };

static struct {
    struct range opcache;
    int64_t *debug;
    struct php_code_list *_Atomic list;
    bool is_switched;
} php;

/* OPcache sets its buffer up before any worker is forked. Under `record`, the walker tells more. */
static void recognise(void)
{
    static atomic_bool is_found;
    struct range opcache;
    int64_t *debug = is_found || host_is_recorded() ? NULL : php_find_debug_switch(&opcache);
    if (!debug || atomic_exchange(&is_found, true))
        return;
    php.debug = debug;
    php.opcache = opcache;
    long list = sys(SYS_mmap, sys_place(sizeof *php.list), sizeof *php.list, PROT_READ | PROT_WRITE,
                    MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    php.list = list < 0 ? NULL : (struct php_code_list *)list;
}

/* A map that the user asked for is read from its file. */
static void flipping(uint64_t caller, bool is_writable)
{
    if (!php.list || !range_holds(php.opcache, caller) || is_writable == php.is_switched ||
        (is_writable && *php.debug & (ZEND_JIT_DEBUG_PERF | ZEND_JIT_DEBUG_PERF_DUMP)))
        return;
    *php.debug ^= ZEND_JIT_DEBUG_PERF;
    php.is_switched = is_writable;
    php_code_list_set_writing(php.list, is_writable);
}

static void take_line(uint64_t stream, struct text text)
{
    (void)stream;
    struct perfmap_line line;
    if (php.is_switched && !perfmap_parse(text, &line))
        php_code_list_add(php.list, line);
}

static bool stream_instead(const char *prefix, FILE **stream)
{
    if (!php.is_switched || strcmp(prefix, "perf-") != 0)
        return false;
    *stream = line_stream_open(take_line, false);
    return true;
}

static void look_up(const struct code_question *question)
{
    if (php.list)
        php_code_list_look_up(php.list, question);
}

RUNTIME_HOST(php, .generator_seen = recognise, .flipping = flipping, .stream_instead = stream_instead,
             .look_up = look_up);
