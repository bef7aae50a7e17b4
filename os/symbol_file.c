/* Finds a file's symbol table through its section headers, and reads it with pread, so that none of it
 * counts as the host's memory. */
#include "os/symbol_file.h"

#include <fcntl.h>

enum { MOST_SECTIONS = 1024, SYMBOLS_IN_A_PIECE = 2048 };

static int choose_table(struct symbol_file *table, const Elf64_Shdr *sections, size_t count)
{
    uint64_t code_size = 0;
    for (const Elf64_Shdr *section = sections; section < sections + count; section++) {
        if (section->sh_flags & SHF_EXECINSTR && section->sh_size > code_size) {
            code_size = section->sh_size;
            table->code_bias = section->sh_addr - section->sh_offset;
        }
        bool better = section->sh_type == SHT_SYMTAB || (section->sh_type == SHT_DYNSYM && !table->full);
        if (better && section->sh_link < count && section->sh_entsize == sizeof(Elf64_Sym)) {
            table->full = section->sh_type == SHT_SYMTAB;
            table->symbols = section->sh_offset;
            table->count = MIN(section->sh_size / sizeof(Elf64_Sym), UINT32_MAX);
            table->strings = sections[section->sh_link].sh_offset;
        }
    }
    return table->count ? 0 : -ENOEXEC;
}

static int read_sections(struct symbol_file *table)
{
    Elf64_Ehdr header;
    if (file_read(table->file, 0, &header, sizeof header) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_shentsize != sizeof(Elf64_Shdr) || header.e_shnum > MOST_SECTIONS)
        return -ENOEXEC;
    size_t size = header.e_shnum * sizeof(Elf64_Shdr);
    Elf64_Shdr *sections = mem_alloc(size);
    if (!sections)
        return -ENOMEM;
    bool whole = file_read(table->file, header.e_shoff, sections, size) == (long)size;
    int error = whole ? choose_table(table, sections, header.e_shnum) : -ENOEXEC;
    mem_free(sections);
    return error;
}

int symbol_file_open(struct symbol_file *table, const char *path)
{
    *table = (struct symbol_file){0};
    int error = file_open(&table->file, path, O_RDONLY);
    if (!error && (error = read_sections(table)))
        symbol_file_close(table);
    return error;
}

void symbol_file_close(struct symbol_file *table)
{
    file_close(table->file);
    table->file = NULL;
}

int symbol_file_each(const struct symbol_file *table,
                     void (*visit)(void *context, const Elf64_Sym *symbol, uint32_t index), void *context)
{
    Elf64_Sym *piece = mem_alloc(SYMBOLS_IN_A_PIECE * sizeof *piece);
    int error = piece ? 0 : -ENOMEM;
    for (size_t first = 0; !error && first < table->count; first += SYMBOLS_IN_A_PIECE) {
        size_t count = MIN(table->count - first, SYMBOLS_IN_A_PIECE), size = count * sizeof *piece;
        if (file_read(table->file, table->symbols + first * sizeof *piece, piece, size) != (long)size)
            error = -EIO;
        for (size_t i = 0; !error && i < count; i++)
            if (piece[i].st_shndx != SHN_UNDEF)
                visit(context, &piece[i], first + i);
    }
    mem_free(piece);
    return error;
}

bool symbol_file_get(const struct symbol_file *table, uint32_t index, Elf64_Sym *symbol)
{
    return file_read(table->file, table->symbols + index * sizeof *symbol, symbol, sizeof *symbol) ==
           sizeof *symbol;
}

void symbol_file_name(const struct symbol_file *table, const Elf64_Sym *symbol, char *out, size_t size)
{
    long done = file_read(table->file, table->strings + symbol->st_name, out, size - 1);
    out[MAX(done, 0)] = '\0';
}
