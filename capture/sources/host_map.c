/* Follows the perf map that the host writes itself, so that its names gain bytes and times and survive
 * perf inject. */
#include "perfmap.h"

#include "capture/native/symbols.h"
#include "capture/output/follow.h"
#include "capture/output/output.h"
#include "os/log.h"
#include "os/sys.h"
#include "preload/engine/part.h"
#include "runtimes/host.h"

#include <fcntl.h>
#include <stdio.h>

/* A file with no newline for this long is no map. */
enum { LONGEST_LINE = 1 << 20 };

static struct follow map;
static bool refused, caused;

void host_map_set_caused(void)
{
    caused = true;
}

static void take_line(struct text text)
{
    struct perfmap_line line;
    /* Runtimes also list code in their own files, which perf names by itself. */
    if (perfmap_parse(text, &line) || !is_function_range(line.range) || symbols_is_native(line.range.start))
        return;
    char name[NAME_LIMIT + 1];
    *(char *)mempcpy(name, line.name.at, MIN(line.name.size, NAME_LIMIT)) = '\0';
    claim_apply(&(struct reported_symbol){.range = line.range, .name = name});
}

static bool open_map(void)
{
    int64_t start = engine_output() ? output_host_map(engine_output()) : -1;
    if (start < 0)
        return false;
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", sys_pid());
    return !follow_open(&map, path, start);
}

static void poll_map(uint64_t now, bool last)
{
    (void)now;
    if (refused || names_telling() == TELLING_NOW || (!map.path && !open_map()))
        return;
    while (!refused && follow_read(&map) > 0) {
        struct text rest = {(const char *)map.unread.items, map.unread.count}, line;
        while (text_next_line(&rest, &line))
            take_line(line);
        follow_consume(&map, map.unread.count - rest.size);
        refused = rest.size > LONGEST_LINE;
    }
    if (refused) {
        log_warn("%s has a line of over 1 MiB; no more names are read from it", map.path);
        follow_close(&map);
    } else if (last && caused && settings.output == OUTPUT_JITDUMP) {
        /* Nobody asked for a map. */
        sys(SYS_unlinkat, AT_FDCWD, map.path, 0);
    }
}

static void forked(void)
{
    follow_close(&map);
    refused = false;
}

const struct runtime_host perfmap_source = {.name = "perfmap", .poll = poll_map, .forked = forked};
