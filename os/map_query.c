/* The PROCMAP_QUERY ioctl, with the parsed text to fall back on. */
#include "os/map_query.h"

#include "os/file.h"
#include "os/filter.h"
#include "os/sys.h"

#include <fcntl.h>
#include <sys/ioctl.h>

/* The kernel's interface, which the headers we build with may lack. Its low flags equal PROT_*. */
struct procmap_query {
    uint64_t size, flags, address;
    struct range range;
    uint64_t found_flags, page_size, offset, inode;
    uint32_t major, minor, name_size, build_id_size;
    uint64_t name, build_id;
};

enum { FOUND_PROT = 7, FOUND_SHARED = 8, OR_NEXT = 16 };
#define REQUEST_QUERY _IOWR('f', 17, struct procmap_query)

static int ask(struct map_query *query, uint64_t address, int prot, struct mapping *mapping)
{
    struct procmap_query request = {.size = sizeof request,
                                    .flags = OR_NEXT | prot,
                                    .address = address,
                                    .name_size = sizeof query->path,
                                    .name = (uintptr_t)query->path};
    int fd = file_fd(query->file), error = fd < 0 ? fd : sys(SYS_ioctl, fd, REQUEST_QUERY, &request);
    *mapping = (struct mapping){.range = request.range,
                                .prot = request.found_flags & FOUND_PROT,
                                .shared = request.found_flags & FOUND_SHARED,
                                .offset = request.offset,
                                .device = (uint64_t)request.major << 32 | request.minor,
                                .inode = request.inode,
                                .path = request.name_size ? query->path : ""};
    return error;
}

int map_query_refresh(struct map_query *query)
{
    struct mapping first;
    /* Some filters kill on an ioctl that they do not know. */
    if (!query->from_text && !filter_inherited() &&
        (query->file || (!query->is_foreign && !file_open(&query->file, "/proc/self/maps", O_RDONLY))) &&
        !ask(query, 0, 0, &first))
        return 0;
    query->from_text = true;
    int error = query->is_foreign ? maps_read_file(&query->text, query->file) : maps_read(&query->text);
    if (error)
        query->text.mappings.count = 0;
    return error;
}

bool map_query_find(struct map_query *query, uint64_t address, int prot, struct mapping *mapping)
{
    if (!query->from_text)
        return query->file && !ask(query, address, prot, mapping);
    return maps_find(&query->text, address, prot, mapping);
}

void map_query_close(struct map_query *query)
{
    file_close(query->file);
    maps_free(&query->text);
}
