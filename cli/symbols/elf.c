/* Gathers functions from symbol tables, the PLT and .eh_frame_hdr, through libdwfl and libelf. */
#include "cli/symbols/elf.h"

#include "cli/options.h"
#include "cli/terminal.h"
#include "ehframe_index.h"
#include "rangemap.h"

#include <elfutils/libdwfl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PLT_ENTRY = 16 };

struct elf_symbol {
    uint64_t address, size;
    const char *name;
    unsigned rank; /* among aliases, the lowest is the name to show */
};

struct elf_file {
    Dwfl *session;
    Elf *elf;
    const uint8_t *image;
    size_t size;
    struct elf_segments VEC(GElf_Phdr) segments;
    struct candidates VEC(struct elf_symbol) symbols;
    struct texts made_names;
    struct rangemap taken;
    struct routines *out;
};

/* The bytes that the file has for `size` bytes at `address`, in a segment with these flags, or NULL. */
static const uint8_t *bytes_at(const struct elf_file *file, uint64_t address, uint64_t size, unsigned flags)
{
    vec_each (segment, &file->segments) {
        uint64_t into = address - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (segment->p_flags & flags) == flags && into < segment->p_filesz &&
            size <= segment->p_filesz - into)
            return file->image + segment->p_offset + into;
    }
    return NULL;
}

static void read_segments(struct elf_file *file)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_offset <= file->size && segment.p_filesz <= file->size - segment.p_offset)
            must(vec_push(&file->segments, segment));
}

/* What comes first holds its addresses. */
static void add(struct elf_file *file, uint64_t address, uint64_t size, const char *name)
{
    const uint8_t *bytes = bytes_at(file, address, size, PF_X);
    if (!bytes || rangemap_insert(&file->taken, (struct range_entry){.range = {address, address + size}}))
        return;
    struct routine routine = {{address, bytes, size}, name, .offset = bytes - file->image, .function = NO_ID};
    must(vec_push(file->out, routine));
}

/* Adds the stretches of `range` that nothing holds yet. */
static void add_gaps(struct elf_file *file, struct range range, const char *name)
{
    while (range.start < range.end) {
        struct range_entry *next = rangemap_overlap(&file->taken, range);
        struct range held = next ? next->range : (struct range){range.end, range.end};
        if (held.start > range.start)
            add(file, range.start, held.start - range.start, name);
        range.start = held.end;
    }
}

static int compare_candidates(const void *left, const void *right)
{
    const struct elf_symbol *a = left, *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return a->rank != b->rank ? (a->rank < b->rank ? -1 : 1) : strcmp(a->name, b->name);
}

/* Public names first, as malloc before __libc_malloc. */
static unsigned rank_of(const GElf_Sym *symbol, const char *name)
{
    bool old_version = strchr(name, '@') && !strstr(name, "@@");
    return (unsigned)!symbol->st_size << 24 | (unsigned)old_version << 23 | MIN(strspn(name, "_"), 7) << 20 |
           (unsigned)(GELF_ST_BIND(symbol->st_info) == STB_LOCAL) << 19 | MIN(strlen(name), 0xffff);
}

static void read_symbols(struct elf_file *file, Dwfl_Module *module, GElf_Addr bias)
{
    int count = dwfl_module_getsymtab(module);
    for (int i = 1; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        GElf_Word section;
        const char *name = dwfl_module_getsym_info(module, i, &symbol, &address, &section, NULL, NULL);
        if (!name || !*name || *name == '$' || section == SHN_UNDEF)
            continue;
        int type = GELF_ST_TYPE(symbol.st_info);
        if (type == STT_FUNC || type == STT_GNU_IFUNC || (type == STT_NOTYPE && symbol.st_size))
            must(vec_push(&file->symbols,
                          (struct elf_symbol){address - bias, symbol.st_size, name, rank_of(&symbol, name)}));
    }
    if (file->symbols.count)
        qsort(file->symbols.items, file->symbols.count, sizeof *file->symbols.items, compare_candidates);
    vec_each (symbol, &file->symbols)
        add(file, symbol->address, symbol->size, symbol->name);
}

static Elf_Scn *find_section(const struct elf_file *file, const char *wanted, GElf_Shdr *header)
{
    size_t names;
    if (elf_getshdrstrndx(file->elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        const char *name =
            gelf_getshdr(section, header) ? elf_strptr(file->elf, names, header->sh_name) : NULL;
        if (name && strcmp(name, wanted) == 0)
            return section;
    }
    return NULL;
}

/* Assembly often gives no size. Such a function ends at the next one, which only a whole table tells. */
static void add_unsized(struct elf_file *file)
{
    GElf_Shdr header;
    if (!find_section(file, ".symtab", &header))
        return;
    for (size_t i = 0; i + 1 < file->symbols.count; i++) {
        const struct elf_symbol *symbol = &file->symbols.items[i];
        struct range range = {symbol->address, symbol[1].address};
        if (symbol->size || !range_size(range) || rangemap_at(&file->taken, range.start))
            continue;
        struct range_entry *next = rangemap_overlap(&file->taken, range);
        add(file, range.start, (next ? next->range.start : range.end) - range.start, symbol->name);
    }
}

/* The slot of the global offset table that the PLT entry at `address` jumps through, or 0. */
static uint64_t plt_slot(unsigned machine, const uint8_t *entry, uint64_t address)
{
    int32_t words[PLT_ENTRY / 4];
    if (machine == EM_X86_64) {
        const uint8_t *jump = memmem(entry, PLT_ENTRY - 4, "\xff\x25", 2);
        if (!jump)
            return 0;
        memcpy(words, jump + 2, 4);
        return address + (jump + 6 - entry) + words[0];
    }
    memcpy(words, entry, PLT_ENTRY);
    uint32_t adrp = words[0], ldr = words[1];
    if (machine != EM_AARCH64 || (adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
        return 0;
    int64_t pages = (int32_t)(((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3)) << 11) >> 11;
    return align_down(address, 4096) + pages * 4096 + (ldr >> 10 & 0xfff) * 8;
}

/* Maps each slot that the PLT uses to its symbol's name. */
static void read_slots(const struct elf_file *file, struct rangemap *slots)
{
    GElf_Shdr header, table;
    Elf_Scn *section = find_section(file, ".rela.plt", &header);
    Elf_Scn *symbols = section ? elf_getscn(file->elf, header.sh_link) : NULL;
    if (!symbols || !gelf_getshdr(symbols, &table))
        return;
    GElf_Rela entry;
    for (int i = 0; gelf_getrela(elf_getdata(section, NULL), i, &entry); i++) {
        GElf_Sym symbol;
        if (!gelf_getsym(elf_getdata(symbols, NULL), GELF_R_SYM(entry.r_info), &symbol))
            continue;
        char *name = elf_strptr(file->elf, table.sh_link, symbol.st_name);
        if (name && *name)
            rangemap_insert(slots, (struct range_entry){{entry.r_offset, entry.r_offset + 1}, {name}});
    }
}

static void add_plt(struct elf_file *file)
{
    GElf_Ehdr elf_header;
    GElf_Shdr plt;
    if (!gelf_getehdr(file->elf, &elf_header) ||
        !(find_section(file, ".plt.sec", &plt) || find_section(file, ".plt", &plt)))
        return;
    struct rangemap slots = {0};
    read_slots(file, &slots);
    const uint8_t *bytes = bytes_at(file, plt.sh_addr, plt.sh_size, PF_X);
    for (uint64_t at = 0; bytes && at + PLT_ENTRY <= plt.sh_size; at += PLT_ENTRY) {
        struct range_entry *slot =
            rangemap_at(&slots, plt_slot(elf_header.e_machine, bytes + at, plt.sh_addr + at));
        if (!slot)
            continue;
        char *name = format_text("%s@plt", (const char *)slot->pointer);
        must(vec_push(&file->made_names, name));
        add(file, plt.sh_addr + at, PLT_ENTRY, name);
    }
    rangemap_free(&slots);
}

/* A stripped file still has an FDE for each function. */
static void add_unwind_ranges(struct elf_file *file, const GElf_Phdr *segment)
{
    struct code index = {segment->p_vaddr, file->image + segment->p_offset, segment->p_filesz};
    for (size_t i = 0, count = ehframe_index_count(index); i < count; i++) {
        struct ehframe_row row = ehframe_index_row(index, i);
        const uint8_t *fde = bytes_at(file, row.fde, FDE_HEAD_SIZE, 0);
        struct range range = ehframe_row_range(row, (struct code){row.fde, fde, fde ? FDE_HEAD_SIZE : 0});
        if (range_size(range))
            add_gaps(file, range, "");
    }
}

static int compare_offsets(const void *left, const void *right)
{
    const struct routine *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static void gather(struct elf_file *file, Dwfl_Module *module, GElf_Addr bias)
{
    read_segments(file);
    read_symbols(file, module, bias);
    add_plt(file);
    add_unsized(file);
    vec_each (segment, &file->segments)
        if (segment->p_type == PT_GNU_EH_FRAME)
            add_unwind_ranges(file, segment);
    if (file->out->count)
        qsort(file->out->items, file->out->count, sizeof *file->out->items, compare_offsets);
    vec_free(&file->symbols);
    vec_free(&file->segments);
    rangemap_free(&file->taken);
}

struct elf_file *elf_file_open(int descriptor, const char *path, struct routines *out)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_standard_find_debuginfo,
                                             .section_address = dwfl_offline_section_address};
    /* Or libdwfl would ask a server for each stripped file, and download gigabytes unasked. */
    unsetenv("DEBUGINFOD_URLS");
    struct elf_file *file = zeroed(1, sizeof *file);
    file->out = out;
    file->session = must_have(dwfl_begin(&callbacks));
    char magic[SELFMAG];
    Dwfl_Module *module = NULL;
    if (pread(descriptor, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0)
        module = dwfl_report_elf(file->session, path, path, descriptor, 0, true);
    if (!module)
        close(descriptor);
    dwfl_report_end(file->session, NULL, NULL);
    GElf_Addr bias = 0;
    file->elf = module ? dwfl_module_getelf(module, &bias) : NULL;
    file->image = file->elf ? (const uint8_t *)elf_rawfile(file->elf, &file->size) : NULL;
    if (!file->image) {
        elf_file_close(file);
        return NULL;
    }
    gather(file, module, bias);
    return file;
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    vec_each (name, &file->made_names)
        free((char *)*name);
    vec_free(&file->made_names);
    dwfl_end(file->session);
    free(file);
}

int vdso_open(void)
{
    const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    int descriptor = header ? memfd_create("vdso", MFD_CLOEXEC) : -1;
    if (descriptor < 0)
        return -1;
    ssize_t size = header->e_shoff + header->e_shnum * header->e_shentsize;
    if (write(descriptor, header, size) == size)
        return descriptor;
    close(descriptor);
    return -1;
}
