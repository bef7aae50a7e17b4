/* Follows the file line by line, from where the output stage says that it is the host's. */
#include "capture/sources/host_map.h"

#include "os/log.h"
#include "perfmap.h"

/* A file with no newline for this long is no map. */
enum { LONGEST_LINE = 1 << 20 };

static void take_line(struct text text, struct symbol_sink sink)
{
    struct perfmap_line line;
    if (perfmap_parse(text, &line))
        return;
    char name[NAME_LIMIT + 1];
    *(char *)mempcpy(name, line.name.at, MIN(line.name.size, NAME_LIMIT)) = '\0';
    sink.take(sink.context, &(struct reported_symbol){.range = line.range, .name = name});
}

static bool open_map(struct host_map *map, struct output_state *output)
{
    uint64_t start;
    const char *path = output_host_map(output, &start);
    return path && !follow_open(&map->file, path, start);
}

void host_map_poll(struct host_map *map, struct output_state *output, struct symbol_sink sink)
{
    struct follow *file = &map->file;
    if (map->refused || (!file->path && !open_map(map, output)))
        return;
    while (!map->refused && follow_read(file) > 0) {
        struct text rest = {(const char *)file->unread.items, file->unread.count}, line;
        while (text_next_line(&rest, &line))
            take_line(line, sink);
        follow_consume(file, file->unread.count - rest.size);
        map->refused = rest.size > LONGEST_LINE;
    }
    if (map->refused) {
        log_warn("%s has a line of over 1 MiB; no more names are read from it", file->path);
        follow_close(file);
    }
}

void host_map_free(struct host_map *map)
{
    follow_close(&map->file);
    map->refused = false;
}
