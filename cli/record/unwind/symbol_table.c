/* Reads the entries through libelf, in place. */
#include "cli/record/unwind/symbol_table.h"

#include "cli/terminal.h"
#include "hash.h"

size_t symbol_table_size(struct symbol_table *table)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; !table->is_open && (section = elf_nextscn(table->elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != table->type)
            continue;
        table->entries = elf_getdata(section, NULL);
        table->count =
            table->entries ? table->entries->d_size / gelf_fsize(table->elf, ELF_T_SYM, 1, EV_CURRENT) : 0;
        table->names_section = header.sh_link;
    }
    table->is_open = true;
    return table->count;
}

static bool get_entry(struct symbol_table *table, size_t index, GElf_Sym *entry)
{
    return index < symbol_table_size(table) && gelf_getsym(table->entries, (int)index, entry) &&
           entry->st_shndx != SHN_UNDEF && entry->st_shndx != SHN_ABS && entry->st_name &&
           GELF_ST_TYPE(entry->st_info) != STT_TLS;
}

bool symbol_table_get(struct symbol_table *table, size_t index, struct file_symbol *symbol)
{
    GElf_Sym entry;
    if (!get_entry(table, index, &entry))
        return false;
    symbol->name = elf_strptr(table->elf, table->names_section, entry.st_name);
    symbol->range = (struct range){entry.st_value, entry.st_value + entry.st_size};
    return symbol->name;
}

static uint64_t hash_name(const char *name)
{
    return hash_bytes(name, strlen(name));
}

/* Global symbols come last, so they win over local ones of the same name. */
bool symbol_table_find(struct symbol_table *table, const char *name, struct file_symbol *symbol)
{
    for (size_t i = 0; !table->has_names && i < symbol_table_size(table); i++)
        if (symbol_table_get(table, i, symbol))
            must(hashmap_put(&table->by_name, (struct hashmap_entry){hash_name(symbol->name), .number = i}));
    table->has_names = true;
    const struct hashmap_entry *entry = hashmap_find(&table->by_name, hash_name(name));
    return entry && symbol_table_get(table, entry->number, symbol) && strcmp(symbol->name, name) == 0;
}

bool symbol_table_at(struct symbol_table *table, uint64_t address, struct file_symbol *symbol)
{
    GElf_Sym entry;
    for (size_t i = table->has_addresses ? 0 : symbol_table_size(table); i-- > 0;)
        if (get_entry(table, i, &entry) && GELF_ST_TYPE(entry.st_info) != STT_OBJECT)
            rangemap_insert(
                &table->by_address,
                (struct range_entry){{entry.st_value, entry.st_value + entry.st_size}, .number = i});
    table->has_addresses = true;
    const struct range_entry *found = rangemap_at(&table->by_address, address);
    return found && symbol_table_get(table, found->number, symbol);
}
