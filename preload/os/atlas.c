/* The PROCMAP_QUERY ioctl, with the parsed text to fall back on. */
#include "preload/os/atlas.h"

#include "preload/os/file.h"
#include "preload/os/filter.h"
#include "preload/os/sys.h"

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
    const struct mappings *all = &atlas->text.mappings;
    size_t at = 0;
    for (size_t high = all->count; at < high;) {
        size_t middle = (at + high) / 2;
        if (all->items[middle].range.end > address)
            high = middle;
        else
            at = middle + 1;
    }
    while (at < all->count && (all->items[at].prot & prot) != prot)
        at++;
    if (at < all->count)
        *mapping = all->items[at];
    return at < all->count;
}
