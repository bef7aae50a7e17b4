/* Finds .eh_frame_hdr and .eh_frame through the program headers, and maps them. */
#include "cli/record/unwind/native_code.h"

#include "cli/intern.h"
#include "cli/symbols/elf.h"
#include "cli/terminal.h"

#include <fcntl.h>
#include <gelf.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Version 1, then how the linkers all encode the pointer to .eh_frame, the count and the entries. */
static const uint8_t usual_header[] = {1, 0x1b, 0x03, 0x3b};

struct native_file {
    char *path;
    bool loaded, opened;
    struct segments VEC(GElf_Phdr) segments;
    struct cfi_table table;
};

struct native_file *native_file_get(const char *path, uint64_t inode)
{
    static struct intern keys;
    static struct native_files VEC(struct native_file *) files;
    char *key = format_text("%llu %s", (unsigned long long)inode, path);
    uint32_t id = intern_text(&keys, key);
    free(key);
    if (id == files.count) {
        must(vec_push(&files, must_have(mem_zalloc(sizeof **files.items))));
        files.items[id]->path = must_have(strdup(path));
    }
    return files.items[id];
}

/* A build may cut a file short while we have it mapped. What is gone then reads as zeros. */
static void on_bus_error(int number, siginfo_t *info, void *context)
{
    (void)context;
    void *page = (void *)align_down((uintptr_t)info->si_addr, getpagesize());
    if (info->si_code != BUS_ADRERR ||
        mmap(page, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
        signal(number, SIG_DFL);
}

static void map_table(struct native_file *file, int descriptor, const GElf_Phdr *header)
{
    uint8_t start[sizeof usual_header];
    if (pread(descriptor, start, sizeof start, (off_t)header->p_offset) != sizeof start ||
        memcmp(start, usual_header, sizeof start) != 0)
        return;
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO}, NULL);
    vec_each (segment, &file->segments) {
        if (header->p_vaddr - segment->p_vaddr >= segment->p_filesz)
            continue;
        uint64_t lead = segment->p_offset % getpagesize(), size = lead + segment->p_filesz;
        const uint8_t *bytes =
            mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, (off_t)(segment->p_offset - lead));
        if (bytes != MAP_FAILED)
            file->table = (struct cfi_table){{segment->p_vaddr - lead, bytes, size}, header->p_vaddr, 0};
        return;
    }
}

static void load(struct native_file *file)
{
    file->loaded = true;
    int descriptor = strcmp(file->path, "[vdso]") == 0
                         ? vdso_open()
                         : open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return;
    file->opened = true;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
    GElf_Phdr segment, header = {0};
    for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            must(vec_push(&file->segments, segment));
        else if (segment.p_type == PT_GNU_EH_FRAME)
            header = segment;
    if (header.p_type)
        map_table(file, descriptor, &header);
    elf_end(elf);
    close(descriptor);
}

struct cfi_table *native_file_table(struct native_file *file, uint64_t offset, uint64_t *address)
{
    if (!file->loaded)
        load(file);
    vec_each (segment, &file->segments)
        if (segment->p_flags & PF_X && offset - segment->p_offset < segment->p_filesz) {
            *address = offset - segment->p_offset + segment->p_vaddr;
            return &file->table;
        }
    return file->opened ? NULL : &file->table;
}
