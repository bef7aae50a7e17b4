/* The function symbols of an ELF object in memory, as LLVM, LuaJIT and PHP register them for GDB. */
#include "cursor.h"
#include "registered_code.h"

#include <elf.h>

struct gdb_object {
    struct cursor file, sections;
    bool relocatable;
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

static int take_symbols(const struct gdb_object *object, Elf64_Shdr table, struct symbol_sink sink)
{
    struct cursor symbols = contents(object, table);
    struct cursor names = contents(object, section_at(object, table.sh_link));
    if (symbols.failed || !names.left || names.at[names.left - 1] != '\0')
        return -ENOEXEC;
    while (symbols.left >= sizeof(Elf64_Sym)) {
        Elf64_Sym symbol = cursor_get(&symbols, Elf64_Sym);
        struct reported_symbol reported = {.range = function_range(object, &symbol)};
        if (range_size(reported.range) && symbol.st_name < names.left && names.at[symbol.st_name]) {
            reported.name = (const char *)names.at + symbol.st_name;
            sink.take(sink.context, &reported);
        }
    }
    return 0;
}

int gdb_elf_parse(const uint8_t *bytes, size_t size, struct symbol_sink sink)
{
    struct cursor file = {.at = bytes, .left = size}, front = file;
    Elf64_Ehdr header = cursor_get(&front, Elf64_Ehdr);
    struct gdb_object object = {file, cursor_slice(file, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)),
                                header.e_type == ET_REL};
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
