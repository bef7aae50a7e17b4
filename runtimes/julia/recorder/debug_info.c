/* libdw does the reading. LLVM writes no .debug_aranges, so the units are indexed here, and libdw applies no
 * relocations, so an object's are applied first. */
#include "runtimes/julia/recorder/debug_info.h"

#include "rangemap.h"
#include "registered_code.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>

/* In a row. An image may have a few of the C runtime's; a file with more is none. */
enum { MOST_FOREIGN_UNITS = 16 };

struct debug_info {
    uint8_t *own_bytes;
    Elf *elf;
    Dwarf *dwarf;
    struct rangemap units; /* to the offset of a unit's entry */
};

static void relocate_section(Elf *elf, unsigned machine, Elf_Scn *section, const GElf_Shdr *header)
{
    GElf_Shdr target, home;
    Elf_Scn *target_section = elf_getscn(elf, header->sh_info);
    if (!gelf_getshdr(target_section, &target) || target.sh_flags & SHF_ALLOC)
        return;
    Elf_Data *relocations = elf_getdata(section, NULL), *bytes = elf_getdata(target_section, NULL);
    Elf_Data *symbols = elf_getdata(elf_getscn(elf, header->sh_link), NULL);
    GElf_Rela relocation;
    GElf_Sym symbol;
    for (int i = 0; bytes && bytes->d_buf && gelf_getrela(relocations, i, &relocation); i++) {
        size_t size = gdb_elf_relocation_size(machine, GELF_R_TYPE(relocation.r_info));
        if (!gelf_getsym(symbols, GELF_R_SYM(relocation.r_info), &symbol) ||
            !gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &home) || relocation.r_offset > bytes->d_size ||
            size > bytes->d_size - relocation.r_offset)
            continue;
        uint64_t value =
            (home.sh_flags & SHF_ALLOC ? home.sh_addr : 0) + symbol.st_value + relocation.r_addend;
        memcpy((uint8_t *)bytes->d_buf + relocation.r_offset, &value, size);
    }
}

/* libdw would write to the header of a compressed section, which a mapped file does not allow. */
static bool prepare_sections(struct debug_info *info)
{
    GElf_Ehdr file;
    GElf_Shdr header;
    if (!gelf_getehdr(info->elf, &file))
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(info->elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_flags & SHF_COMPRESSED)
            return false;
        if (info->own_bytes && header.sh_type == SHT_RELA)
            relocate_section(info->elf, file.e_machine, section, &header);
    }
    return true;
}

static void index_units(struct debug_info *info)
{
    Dwarf_Die unit;
    unsigned foreign = 0;
    for (Dwarf_CU *at = NULL;
         foreign < MOST_FOREIGN_UNITS && !dwarf_get_units(info->dwarf, at, &at, NULL, NULL, &unit, NULL);) {
        Dwarf_Addr base, start, end;
        foreign = dwarf_srclang(&unit) == DW_LANG_Julia ? 0 : foreign + 1;
        if (foreign)
            continue;
        for (ptrdiff_t next = 0; (next = dwarf_ranges(&unit, next, &base, &start, &end)) > 0;)
            if (start && start < end)
                rangemap_insert(&info->units,
                                (struct range_entry){{start, end}, .number = dwarf_dieoffset(&unit)});
    }
}

static struct debug_info *open_bytes(const uint8_t *bytes, size_t size, uint8_t *own_bytes)
{
    struct debug_info *info = mem_zalloc(sizeof *info);
    if (!info) {
        mem_free(own_bytes);
        return NULL;
    }
    elf_version(EV_CURRENT);
    info->own_bytes = own_bytes;
    info->elf = elf_memory((char *)bytes, size);
    info->dwarf = info->elf && prepare_sections(info) ? dwarf_begin_elf(info->elf, DWARF_C_READ, NULL) : NULL;
    if (info->dwarf)
        index_units(info);
    if (!info->units.count) {
        debug_info_close(info);
        return NULL;
    }
    return info;
}

struct debug_info *debug_info_open_file(struct code bytes)
{
    return open_bytes(bytes.bytes, bytes.size, NULL);
}

struct debug_info *debug_info_open_object(uint8_t *bytes, size_t size)
{
    return open_bytes(bytes, size, bytes);
}

void debug_info_close(struct debug_info *info)
{
    if (!info)
        return;
    rangemap_free(&info->units);
    dwarf_end(info->dwarf);
    elf_end(info->elf);
    mem_free(info->own_bytes);
    mem_free(info);
}

/* Moves `scope` to the child that holds `address`. */
static bool descend(Dwarf_Die *scope, uint64_t address)
{
    for (int missing = dwarf_child(scope, scope); !missing; missing = dwarf_siblingof(scope, scope))
        if (dwarf_haspc(scope, address) > 0)
            return true;
    return false;
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), &value) ? 0 : value;
}

size_t debug_info_look_up(struct debug_info *info, uint64_t address, struct source_position *out, size_t room)
{
    const struct range_entry *entry = rangemap_at(&info->units, address);
    Dwarf_Die unit, scope;
    Dwarf_Files *files;
    if (!entry || !dwarf_offdie(info->dwarf, entry->number, &unit) || dwarf_getsrcfiles(&unit, &files, NULL))
        return 0;
    size_t count = 0;
    for (scope = unit; descend(&scope, address);) {
        int tag = dwarf_tag(&scope);
        if (tag != DW_TAG_subprogram && tag != DW_TAG_inlined_subroutine)
            continue;
        if (count) {
            out[count - 1].file = dwarf_filesrc(files, number_of(&scope, DW_AT_call_file), NULL, NULL);
            out[count - 1].line = number_of(&scope, DW_AT_call_line);
        }
        const char *name = dwarf_diename(&scope);
        if (!name || count == room)
            return count;
        out[count++] = (struct source_position){.name = name};
    }
    Dwarf_Line *row = count ? dwarf_getsrc_die(&unit, address) : NULL;
    int line;
    if (row && !dwarf_lineno(row, &line))
        out[count - 1] = (struct source_position){out[count - 1].name, dwarf_linesrc(row, NULL, NULL), line};
    return count;
}
