/* The PROCMAP_QUERY ioctl, with the parsed text to fall back on. */
#include "os/map_query.h"

#include "os/file.h"
#include "os/filter.h"
#include "os/sys.h"

#include <fcntl.h>
#include <sys/ioctl.h>

/* The kernel's interface, which the headers we build with may lack. Its low flags equal PROT_*. */
struct query {
    uint64_t size, flags, address;
    struct range range;
    uint64_t found_flags, page_size, offset, inode;
    uint32_t major, minor, name_size, build_id_size;
    uint64_t name, build_id;
};

enum { FOUND_PROT = 7, FOUND_SHARED = 8, OR_NEXT = 16 };
#define REQUEST_QUERY _IOWR('f', 17, struct query)

static int ask(struct atlas *atlas, uint64_t address, int prot, struct mapping *mapping)
{
    struct query query = {.size = sizeof query,
                          .flags = OR_NEXT | prot,
                          .address = address,
                          .name_size = sizeof atlas->path,
                          .name = (uintptr_t)atlas->path};
    int fd = file_fd(atlas->file), error = fd < 0 ? fd : sys(SYS_ioctl, fd, REQUEST_QUERY, &query);
    *mapping = (struct mapping){.range = query.range,
                                .prot = query.found_flags & FOUND_PROT,
                                .shared = query.found_flags & FOUND_SHARED,
                                .offset = query.offset,
                                .device = (uint64_t)query.major << 32 | query.minor,
                                .inode = query.inode,
                                .path = query.name_size ? atlas->path : ""};
    return error;
}

int atlas_refresh(struct atlas *atlas)
{
    struct mapping first;
    /* Some filters kill on an ioctl that they do not know. */
    if (!atlas->from_text && !filter_inherited() &&
        (atlas->file || !file_open(&atlas->file, "/proc/self/maps", O_RDONLY)) && !ask(atlas, 0, 0, &first))
        return 0;
    atlas->from_text = true;
    file_close(atlas->file);
    atlas->file = NULL;
    int error = maps_read(&atlas->text);
    if (error)
        atlas->text.mappings.count = 0;
    return error;
}

bool atlas_find(struct atlas *atlas, uint64_t address, int prot, struct mapping *mapping)
{
    if (!atlas->from_text)
        return atlas->file && !ask(atlas, address, prot, mapping);
    return maps_find(&atlas->text, address, prot, mapping);
}
