/* The functions and lines of an ELF object in memory, as LLVM, LuaJIT and PHP register them for GDB. */
#include "codemap/debug_line.h"
#include "registered_code.h"

#include <elf.h>

struct gdb_object {
    struct cursor file, sections;
    bool relocatable;
    uint16_t machine, names_index;
};

/* Zeros if there is no such section. */
static Elf64_Shdr section_at(const struct gdb_object *object, uint64_t index)
{
    struct cursor header = cursor_slice(object->sections, index * sizeof(Elf64_Shdr), sizeof(Elf64_Shdr));
    return cursor_get(&header, Elf64_Shdr);
}

static struct cursor contents(const struct gdb_object *object, Elf64_Shdr section)
{
    return cursor_slice(object->file, section.sh_offset, section.sh_size);
}

/* The range is empty unless the symbol is a function inside code that has been given its address. */
static struct range function_range(const struct gdb_object *object, const Elf64_Sym *symbol)
{
    if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx >= SHN_LORESERVE)
        return (struct range){0};
    Elf64_Shdr code = section_at(object, symbol->st_shndx);
    uint64_t offset = symbol->st_value - (object->relocatable ? 0 : code.sh_addr);
    if (!(code.sh_flags & SHF_EXECINSTR) || !code.sh_addr || code.sh_size > UINT64_MAX - code.sh_addr ||
        offset > code.sh_size || symbol->st_size > code.sh_size - offset)
        return (struct range){0};
    return (struct range){code.sh_addr + offset, code.sh_addr + offset + symbol->st_size};
}

/* The index of the section of that name, or 0. */
static size_t find_section(const struct gdb_object *object, const char *name)
{
    struct cursor names = contents(object, section_at(object, object->names_index));
    for (size_t i = 1; i < object->sections.left / sizeof(Elf64_Shdr); i++) {
        struct cursor found = cursor_slice(names, section_at(object, i).sh_name, strlen(name) + 1);
        if (found.at && memcmp(found.at, name, found.left) == 0)
            return i;
    }
    return 0;
}

size_t gdb_elf_relocation_size(unsigned machine, unsigned type)
{
    if (machine == EM_X86_64)
        return type == R_X86_64_64 ? 8 : type == R_X86_64_32 ? 4 : 0;
    return type == R_AARCH64_ABS64 ? 8 : type == R_AARCH64_ABS32 ? 4 : 0;
}

static void relocate(const struct gdb_object *object, Elf64_Shdr table, uint8_t *bytes, size_t size)
{
    struct cursor symbols = contents(object, section_at(object, table.sh_link));
    for (struct cursor all = contents(object, table); all.left >= sizeof(Elf64_Rela);) {
        Elf64_Rela relocation = cursor_get(&all, Elf64_Rela);
        struct cursor entry =
            cursor_slice(symbols, ELF64_R_SYM(relocation.r_info) * sizeof(Elf64_Sym), sizeof(Elf64_Sym));
        Elf64_Sym symbol = cursor_get(&entry, Elf64_Sym);
        Elf64_Shdr home = section_at(object, symbol.st_shndx);
        uint64_t value =
            (home.sh_flags & SHF_ALLOC ? home.sh_addr : 0) + symbol.st_value + relocation.r_addend;
        size_t width = gdb_elf_relocation_size(object->machine, ELF64_R_TYPE(relocation.r_info));
        if (relocation.r_offset <= size && width <= size - relocation.r_offset)
            memcpy(bytes + relocation.r_offset, &value, width);
    }
}

/* Returns the copy of .debug_line that `table` points into, or NULL. */
static uint8_t *read_lines(const struct gdb_object *object, struct debug_lines *table)
{
    size_t index = find_section(object, ".debug_line");
    struct cursor lines = contents(object, section_at(object, index));
    uint8_t *copy = index && lines.left ? mem_copy(lines.at, lines.left) : NULL;
    if (!copy)
        return NULL;
    for (size_t i = 1; object->relocatable && i < object->sections.left / sizeof(Elf64_Shdr); i++) {
        Elf64_Shdr section = section_at(object, i);
        if (section.sh_type == SHT_RELA && section.sh_info == index)
            relocate(object, section, copy, lines.left);
    }
    lines.at = copy;
    debug_lines_read(table, lines,
                     contents(object, section_at(object, find_section(object, ".debug_line_str"))));
    return copy;
}

static int take_symbols(const struct gdb_object *object, Elf64_Shdr table, struct symbol_sink sink)
{
    struct cursor symbols = contents(object, table);
    struct cursor names = contents(object, section_at(object, table.sh_link));
    if (symbols.failed || !names.left || names.at[names.left - 1] != '\0')
        return -ENOEXEC;
    struct debug_lines lines = {0};
    uint8_t *line_bytes = read_lines(object, &lines);
    while (symbols.left >= sizeof(Elf64_Sym)) {
        Elf64_Sym symbol = cursor_get(&symbols, Elf64_Sym);
        struct reported_symbol reported = {.range = function_range(object, &symbol)};
        if (range_size(reported.range) && symbol.st_name < names.left && names.at[symbol.st_name]) {
            reported.name = (const char *)names.at + symbol.st_name;
            debug_lines_describe(&lines, &reported);
            sink.take(sink.context, &reported);
        }
    }
    debug_lines_free(&lines);
    mem_free(line_bytes);
    return 0;
}

int gdb_elf_parse(const uint8_t *bytes, size_t size, struct symbol_sink sink)
{
    struct cursor file = {.at = bytes, .left = size}, front = file;
    Elf64_Ehdr header = cursor_get(&front, Elf64_Ehdr);
    struct gdb_object object = {file, cursor_slice(file, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)),
                                header.e_type == ET_REL, header.e_machine, header.e_shstrndx};
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_shentsize != sizeof(Elf64_Shdr) || object.sections.failed)
        return -ENOEXEC;
    for (size_t i = 0; i < header.e_shnum; i++) {
        Elf64_Shdr section = section_at(&object, i);
        if (section.sh_type == SHT_SYMTAB)
            return take_symbols(&object, section, sink);
    }
    return 0;
}
