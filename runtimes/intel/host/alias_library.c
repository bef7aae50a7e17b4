/* Writes the smallest ELF object that the loader takes into a memfd, and opens that. */
#include "runtimes/intel/host/alias_library.h"

#include "os/dl.h"
#include "os/sys.h"

#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum { MOST_SYMBOLS = 5 }; /* the first is empty */

struct image {
    Elf64_Ehdr header;
    Elf64_Phdr segments[3];
    Elf64_Dyn dynamic[7];
    Elf64_Sym symbols[MOST_SYMBOLS];
    struct {
        uint32_t bucket_count, symbol_count, bucket, chain[MOST_SYMBOLS];
    } hash;
    char strings[128];
};

/* Our own header, which the linker maps at this symbol, says what this machine's objects look like. */
extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));

static void build(struct image *image, const char *name, const struct alias *aliases, size_t count)
{
    const size_t dynamic = offsetof(struct image, dynamic), size = sizeof *image;
    *image = (struct image){
        .header = __ehdr_start,
        .segments = {{PT_LOAD, PF_R | PF_W, .p_filesz = size, .p_memsz = size, .p_align = sys_page_size()},
                     {PT_DYNAMIC, PF_R | PF_W, dynamic, dynamic, dynamic, sizeof image->dynamic,
                      sizeof image->dynamic, sizeof(uint64_t)},
                     /* Without this, the loader would make all stacks executable. */
                     {.p_type = PT_GNU_STACK, .p_flags = PF_R | PF_W}},
        .dynamic = {{DT_SONAME, {1}},
                    {DT_SYMTAB, {offsetof(struct image, symbols)}},
                    {DT_SYMENT, {sizeof(Elf64_Sym)}},
                    {DT_HASH, {offsetof(struct image, hash)}},
                    {DT_STRTAB, {offsetof(struct image, strings)}},
                    {DT_STRSZ, {sizeof image->strings}}},
        .hash = {.bucket_count = 1, .symbol_count = count + 1, .bucket = count},
    };
    image->header.e_phoff = offsetof(struct image, segments);
    image->header.e_phnum = COUNT_OF(image->segments);
    image->header.e_entry = image->header.e_shoff = image->header.e_shnum = image->header.e_shstrndx = 0;
    char *text = stpcpy(image->strings + 1, name) + 1;
    for (size_t i = 0; i < count; i++) {
        image->symbols[i + 1] = (Elf64_Sym){.st_name = text - image->strings,
                                            .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                                            .st_shndx = SHN_ABS,
                                            .st_value = aliases[i].address};
        image->hash.chain[i + 1] = i;
        text = stpcpy(text, aliases[i].name) + 1;
    }
}

static int load(const struct image *image, const char *name)
{
    long fd = sys(SYS_memfd_create, name, MFD_CLOEXEC);
    if (fd < 0)
        return fd;
    /* The loader remembers the path, so it must be none that the host may use for a memfd of its own. */
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%ld/fd/./%ld", sys(SYS_gettid), fd);
    /* RLIMIT_FSIZE answers a write with a signal. */
    struct rlimit limit;
    bool fits = !sys(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &limit) && limit.rlim_cur >= sizeof *image;
    bool loaded =
        fits && sys(SYS_write, fd, image, sizeof *image) == sizeof *image && DL(dlopen)(path, RTLD_NOW);
    sys(SYS_close, fd);
    return loaded ? 0 : -ENOEXEC;
}

int alias_library_load(const char *name, const struct alias *aliases, size_t count)
{
    if (!DL(dlopen))
        return -ENOSYS;
    int error = 0;
    if (!DL(dlopen)(name, RTLD_NOW | RTLD_NOLOAD)) {
        struct image image;
        build(&image, name, aliases, count);
        error = load(&image, name);
    }
    /* musl finds no library by the name inside it, and moves absolute symbols. */
    void *library = error ? NULL : DL(dlopen)(name, RTLD_NOW | RTLD_NOLOAD);
    if (!error && (!library || (uintptr_t)DL(dlsym)(library, aliases[0].name) != aliases[0].address))
        error = -ENOTSUP;
    DL(dlerror)();
    return error;
}
