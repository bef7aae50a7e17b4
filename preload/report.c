/* A claim's way through the ring: packed by a host's thread, unpacked by the engine. */
#include "reported_symbol.h"

#include "os/sys.h"
#include "preload/engine/life.h"
#include "preload/engine/part.h"
#include "preload/engine/post.h"
#include "capture/ring.h"

#include "runtimes/host.h"

#include <errno.h>
#include <string.h>

enum { LONGEST_NAME = 4096 };

/* Copies `size` bytes to `*end`, and returns where they went. */
static const void *pack(char **end, const void *bytes, size_t size)
{
    if (!bytes)
        return NULL;
    const void *copy = memcpy(*end, bytes, size);
    *end += size;
    return copy;
}

void host_report(const struct reported_symbol *given)
{
    int saved = errno;
    if (!life_wake())
        return;
    engine_safe_moment();

    /* What does not fit is left out, the least needed first. The engine can read the code itself. */
    struct reported_symbol symbol = *given;
    size_t name_size = symbol.name ? strnlen(symbol.name, LONGEST_NAME) : 0,
           size = sizeof claim + name_size + 1;
    size_t lines_size = symbol.line_count * sizeof *symbol.lines;
    if (size + symbol.rules_size > RING_MAX_PAYLOAD)
        symbol.rules = NULL, symbol.rules_size = 0;
    size += symbol.rules_size;
    if (size + lines_size + symbol.files_size > RING_MAX_PAYLOAD)
        symbol.lines = NULL, symbol.files = NULL, symbol.line_count = symbol.files_size = lines_size = 0;
    size += lines_size + symbol.files_size;
    if (range_size(symbol.range) > RING_MAX_PAYLOAD - size)
        symbol.code = NULL;
    size += symbol.code ? range_size(symbol.range) : 0;

    struct event *slot = post_begin(&(struct event){.kind = EVENT_SYMBOL, .stamp = sys_now(), .size = size});
    if (slot) {
        struct reported_symbol *packed = event_payload(slot);
        char *end = (char *)(packed + 1);
        symbol.lines = pack(&end, symbol.lines, lines_size);
        symbol.files = pack(&end, symbol.files, symbol.files_size);
        symbol.rules = pack(&end, symbol.rules, symbol.rules_size);
        symbol.code = pack(&end, symbol.code, range_size(symbol.range));
        symbol.name = pack(&end, symbol.name, name_size);
        *end = '\0';
        *packed = claim;
        post_end(slot);
    }
    errno = saved;
}

bool host_is_recorded(void)
{
    return variable_of_user("JITSPY_RECORDER") != NULL;
}

void host_note(const char *runtime, uint64_t stamp, const void *bytes, size_t size)
{
    int saved = errno;
    if (size > LARGEST_HOST_NOTE || !host_is_recorded() || !life_wake())
        return;
    size_t name_size = strlen(runtime) + 1;
    struct event *slot =
        post_begin(&(struct event){.kind = EVENT_NOTE, .stamp = stamp, .size = name_size + size});
    if (slot) {
        memcpy(mempcpy(event_payload(slot), runtime, name_size), bytes, size);
        post_end(slot);
    }
    errno = saved;
}
