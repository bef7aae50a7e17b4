/* Writes what a process has loaded of an ELF file back to where the file had it. */
#include "cli/record/file_search.h"

#include "cli/terminal.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_SEGMENTS = 64, LARGEST_SEGMENT = 1 << 30 };

/* The loader has turned these into addresses in the process. */
static void unrelocate(ElfW(Dyn) * entries, size_t count, uint64_t bias)
{
    for (ElfW(Dyn) *entry = entries; entry < entries + count; entry++) {
        bool is_table = entry->d_tag == DT_SYMTAB || entry->d_tag == DT_STRTAB || entry->d_tag == DT_HASH ||
                        entry->d_tag == DT_GNU_HASH;
        if (is_table && entry->d_un.d_ptr >= bias)
            entry->d_un.d_ptr -= bias;
    }
}

static bool copy_segment(struct target *target, const ElfW(Phdr) * segment, uint64_t bias, int descriptor)
{
    size_t size = segment->p_filesz;
    if (size > LARGEST_SEGMENT)
        return false;
    void *bytes = zeroed(size + 1, 1);
    bool is_read = target_read_all(target, bias + segment->p_vaddr, bytes, size);
    if (segment->p_type == PT_DYNAMIC)
        unrelocate(bytes, size / sizeof(ElfW(Dyn)), bias);
    bool is_copied = is_read && pwrite(descriptor, bytes, size, (off_t)segment->p_offset) == (ssize_t)size;
    free(bytes);
    return is_copied;
}

/* Where the copy of the file that holds `wanted` has its ELF header, or 0. */
static uint64_t find_header(struct target *target, const struct mapping *wanted)
{
    uint64_t header = 0;
    struct mapping mapping = {0};
    while (target_find_mapping(target, mapping.range.end, 0, &mapping) &&
           mapping.range.start <= wanted->range.start) {
        if (mapping.inode != wanted->inode)
            continue;
        if (!mapping.offset)
            header = mapping.range.start;
        if (range_holds(mapping.range, wanted->range.start))
            return header;
    }
    return 0;
}

static bool copy_file(struct target *target, const struct mapping *mapping, int descriptor)
{
    uint64_t start = find_header(target, mapping);
    ElfW(Ehdr) header;
    ElfW(Phdr) segments[MOST_SEGMENTS];
    if (!start || !target_read_all(target, start, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phentsize != sizeof *segments ||
        header.e_phnum > MOST_SEGMENTS ||
        !target_read_all(target, start + header.e_phoff, segments, header.e_phnum * sizeof *segments))
        return false;
    const ElfW(Phdr) *end = segments + header.e_phnum, *code = segments;
    while (code < end && !(code->p_type == PT_LOAD && code->p_flags & PF_X &&
                           mapping->offset < code->p_offset + code->p_filesz))
        code++;
    if (code == end)
        return false;
    uint64_t bias = mapping->range.start - mapping->offset + code->p_offset - code->p_vaddr;
    /* PT_DYNAMIC comes after the segment that holds it. */
    for (const ElfW(Phdr) *segment = segments; segment < end; segment++)
        if ((segment->p_type == PT_LOAD || segment->p_type == PT_DYNAMIC) &&
            !copy_segment(target, segment, bias, descriptor))
            return false;
    header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
    return pwrite(descriptor, &header, sizeof header, 0) == sizeof header;
}

int file_rebuild(struct hosts *hosts, uint32_t pid, const struct mapping *mapping)
{
    struct target *target = hosts_open_target(hosts, pid);
    int descriptor = target && target_refresh_mappings(target) == 0 ? memfd_create("image", MFD_CLOEXEC) : -1;
    if (descriptor >= 0 && !copy_file(target, mapping, descriptor)) {
        close(descriptor);
        descriptor = -1;
    }
    target_close(target);
    return descriptor;
}
