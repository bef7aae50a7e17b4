/* Rules come from .eh_frame, with or without its index; then from .debug_frame; then from the instructions.
 */
#include "cli/record/unwind/native_file.h"

#include "cli/record/held_files.h"
#include "cli/record/unwind/derived_cfi.h"
#include "cli/record/unwind/file_view.h"
#include "cli/record/unwind/signal_frame.h"
#include "cli/terminal.h"
#include "ehframe_index.h"

#include <elfutils/libdwelf.h>
#include <unistd.h>

struct native_file {
    struct code bytes;
    Elf *elf; /* NULL for any other file */
    struct load_segments VEC(GElf_Phdr) segments;
    struct range unwind_index; /* .eh_frame_hdr */
    struct symbol_table exports, symbols;
    Dwarf_CFI *eh_frame, *debug_frame;
    bool tried_eh_frame, tried_debug_frame;
    struct hashmap rules;   /* by offset; NULL where there is none */
    struct hashmap derived; /* to struct code_tables, by the function's address */
};

static void load(struct native_file *file, int descriptor)
{
    if (!file_view_grow(&file->bytes, descriptor) || file->bytes.size < SELFMAG ||
        memcmp(file->bytes.bytes, ELFMAG, SELFMAG) != 0)
        return;
    elf_version(EV_CURRENT);
    file->elf = elf_memory((char *)file->bytes.bytes, file->bytes.size);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_offset <= file->bytes.size &&
            segment.p_filesz <= file->bytes.size - segment.p_offset)
            must(vec_push(&file->segments, segment));
        else if (segment.p_type == PT_GNU_EH_FRAME)
            file->unwind_index = (struct range){segment.p_vaddr, segment.p_vaddr + segment.p_filesz};
    file->exports = (struct symbol_table){.elf = file->elf, .type = SHT_DYNSYM};
    file->symbols = (struct symbol_table){.elf = file->elf, .type = SHT_SYMTAB};
}

struct native_file *native_file_get(uint32_t held_number)
{
    static struct hashmap files;
    struct hashmap_entry *entry = must_have(hashmap_add(&files, held_number));
    if (!entry->pointer) {
        int descriptor = held_file_open(held_number);
        load(entry->pointer = must_have(mem_zalloc(sizeof(struct native_file))), descriptor);
        close(descriptor);
    }
    return entry->pointer;
}

/* A mapping starts at a page, and a segment may start behind that. */
uint64_t native_file_address(const struct native_file *file, uint64_t offset)
{
    vec_each (segment, &file->segments)
        if (segment->p_flags & PF_X && offset < segment->p_offset + segment->p_filesz)
            return offset - segment->p_offset + segment->p_vaddr;
    return offset;
}

bool native_file_has_code(const struct native_file *file, uint64_t offset)
{
    vec_each (segment, &file->segments)
        if (segment->p_flags & PF_X && offset - segment->p_offset < segment->p_filesz)
            return true;
    return false;
}

bool native_file_is_elf(const struct native_file *file)
{
    return file->elf;
}

struct code native_file_segment(const struct native_file *file, uint64_t address)
{
    vec_each (segment, &file->segments)
        if (address - segment->p_vaddr < segment->p_filesz)
            return (struct code){segment->p_vaddr, file->bytes.bytes + segment->p_offset, segment->p_filesz};
    return (struct code){0};
}

/* From `address` to the end of its segment. */
static struct code bytes_from(const struct native_file *file, uint64_t address)
{
    struct code segment = native_file_segment(file, address);
    uint64_t into = address - segment.address;
    return segment.size ? (struct code){address, segment.bytes + into, segment.size - into} : segment;
}

static Dwarf_CFI *eh_frame(struct native_file *file)
{
    if (!file->tried_eh_frame)
        file->eh_frame = dwarf_getcfi_elf(file->elf);
    file->tried_eh_frame = true;
    return file->eh_frame;
}

static bool has_debug_frame(Elf *elf)
{
    size_t names;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL;
         elf_getshdrstrndx(elf, &names) == 0 && (section = elf_nextscn(elf, section));) {
        const char *name = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (name && (strcmp(name, ".debug_frame") == 0 || strcmp(name, ".zdebug_frame") == 0))
            return true;
    }
    return false;
}

/* libdw inflates all debug sections when it opens a file, so we look first. */
static Dwarf_CFI *debug_frame(struct native_file *file)
{
    if (!file->tried_debug_frame && has_debug_frame(file->elf))
        file->debug_frame = dwarf_getcfi(dwarf_begin_elf(file->elf, DWARF_C_READ, NULL));
    file->tried_debug_frame = true;
    return file->debug_frame;
}

static bool symbol_at(struct native_file *file, uint64_t address, struct file_symbol *symbol)
{
    return symbol_table_at(&file->symbols, address, symbol) ||
           symbol_table_at(&file->exports, address, symbol);
}

static struct code bytes_of(const struct native_file *file, struct range range)
{
    struct code code = bytes_from(file, range.start);
    return code.size < range_size(range) ? (struct code){0}
                                         : (struct code){range.start, code.bytes, range_size(range)};
}

struct code native_file_function(struct native_file *file, uint64_t address)
{
    struct code index = bytes_of(file, file->unwind_index);
    size_t rows = ehframe_index_count_up_to(index, address);
    struct file_symbol symbol = {0};
    if (rows) {
        struct ehframe_row row = ehframe_index_row(index, rows - 1);
        symbol.range = ehframe_row_range(row, bytes_from(file, row.fde));
    }
    return range_holds(symbol.range, address) || symbol_at(file, address, &symbol)
               ? bytes_of(file, symbol.range)
               : (struct code){0};
}

static struct cfi_rule *derive_rule(struct native_file *file, uint64_t address)
{
    struct file_symbol symbol;
    struct code code = symbol_at(file, address, &symbol) ? bytes_of(file, symbol.range) : (struct code){0};
    if (!code.size)
        return NULL;
    struct hashmap_entry *entry = must_have(hashmap_add(&file->derived, code.address));
    if (!entry->pointer) {
        struct code_tables tables = code_tables_derive((struct body){&code, 1}, 0);
        entry->pointer = must_have(mem_copy(&tables, sizeof tables));
    }
    return code_tables_rule(entry->pointer, code.size, address - code.address);
}

static struct cfi_rule *find_rule(struct native_file *file, uint64_t address)
{
    /* `address` is one less than a return address, unless the frame was interrupted. */
    return signal_frame_rule(bytes_from(file, address + 1))
               ?: signal_frame_rule(bytes_from(file, address))
               ?: cfi_rule_read(eh_frame(file), address)
               ?: cfi_rule_read(debug_frame(file), address)
               ?: derive_rule(file, address);
}

const struct cfi_rule *native_file_rule(struct native_file *file, uint64_t offset)
{
    const struct hashmap_entry *known = hashmap_find(&file->rules, offset);
    if (known)
        return known->pointer;
    struct cfi_rule *rule = find_rule(file, native_file_address(file, offset));
    must(hashmap_put(&file->rules, (struct hashmap_entry){offset, {rule}}));
    return rule;
}

struct symbol_table *native_file_exports(struct native_file *file)
{
    return &file->exports;
}

static bool relocated(const struct mapped_file *file, struct file_symbol *symbol)
{
    symbol->range = (struct range){symbol->range.start + file->bias, symbol->range.end + file->bias};
    return true;
}

bool mapped_file_symbol(const struct mapped_file *file, const char *name, struct file_symbol *symbol)
{
    return (symbol_table_find(&file->contents->exports, name, symbol) ||
            symbol_table_find(&file->contents->symbols, name, symbol)) &&
           relocated(file, symbol);
}

bool mapped_file_symbol_at(const struct mapped_file *file, uint64_t address, struct file_symbol *symbol)
{
    return symbol_at(file->contents, address - file->bias, symbol) && relocated(file, symbol);
}

void mapped_file_each_symbol(const struct mapped_file *file, const char *prefix,
                             void (*take)(void *context, const struct file_symbol *symbol), void *context)
{
    /* .symtab repeats what .dynsym has. */
    struct symbol_table *table = &file->contents->symbols;
    if (!symbol_table_size(table))
        table = &file->contents->exports;
    size_t count = symbol_table_size(table), prefix_size = strlen(prefix);
    struct file_symbol symbol;
    for (size_t i = 0; i < count; i++)
        if (symbol_table_get(table, i, &symbol) && strncmp(symbol.name, prefix, prefix_size) == 0 &&
            relocated(file, &symbol))
            take(context, &symbol);
}

struct code mapped_file_build_id(const struct mapped_file *file)
{
    const void *id;
    ssize_t size = file->contents->elf ? dwelf_elf_gnu_build_id(file->contents->elf, &id) : 0;
    return size > 0 ? (struct code){0, id, size} : (struct code){0};
}

struct code mapped_file_bytes(const struct mapped_file *file)
{
    return file->contents->bytes;
}

bool mapped_file_read(const struct mapped_file *file, uint64_t address, void *out, size_t size)
{
    struct code code = bytes_from(file->contents, address - file->bias);
    if (!code.bytes || code.size < size)
        return false;
    memcpy(out, code.bytes, size);
    return true;
}
