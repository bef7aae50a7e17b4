/* Dynamic sections, and their two kinds of hash table. */
#include "os/objects.h"

#include "os/elf_hash.h"

#include <string.h>

struct object_visit {
    bool (*visit)(const struct object *object, void *context);
    void *context;
};

static void read_dynamic(struct object *object, const ElfW(Dyn) * entry)
{
    uintptr_t base = object->info->dlpi_addr;
    size_t relative = 0;
    for (; entry->d_tag != DT_NULL; entry++) {
        /* glibc has relocated most addresses here; musl and the vDSO have not. */
        size_t value = entry->d_un.d_val;
        const void *pointer = (const void *)(value < base ? value + base : value);
        /* clang-format off */
        switch (entry->d_tag) {
        case DT_SYMTAB:    object->symbols = pointer; break;
        case DT_STRTAB:    object->strings = pointer; break;
        case DT_GNU_HASH:  object->gnu_hash = pointer; break;
        case DT_HASH:      object->sysv_hash = pointer; break;
        case DT_VERSYM:    object->versions = pointer; break;
        case DT_JMPREL:    object->calls.items = pointer; break;
        case DT_PLTRELSZ:  object->calls.count = value / sizeof(ElfW(Rela)); break;
        case DT_RELA:      object->data.items = pointer; break;
        case DT_RELASZ:    object->data.count = value / sizeof(ElfW(Rela)); break;
        case DT_RELACOUNT: relative = value; break;
        default:           break;
        }
        /* clang-format on */
    }
    if (object->data.items && relative <= object->data.count) {
        object->data.items += relative;
        object->data.count -= relative;
    }
}

static int visit_one(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    const struct object_visit *walk = context;
    struct object object = {.info = info};
    for (size_t i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == PT_DYNAMIC)
            read_dynamic(&object, (const ElfW(Dyn) *)(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr));
    return !walk->visit(&object, walk->context);
}

void objects_each(bool (*visit)(const struct object *object, void *context), void *context)
{
    dl_iterate_phdr(visit_one, &(struct object_visit){visit, context});
}

static const ElfW(Sym) * symbol_if_named(const struct object *object, size_t index, const char *name)
{
    enum { VERSION_HIDDEN = 0x8000 };
    const ElfW(Sym) *symbol = &object->symbols[index];
    if (symbol->st_shndx == SHN_UNDEF || (object->versions && (object->versions[index] & VERSION_HIDDEN)) ||
        strcmp(object->strings + symbol->st_name, name) != 0)
        return NULL;
    return symbol;
}

static const ElfW(Sym) * find_by_gnu_hash(const struct object *object, const char *name)
{
    uint32_t hash = elf_gnu_hash(name);
    const uint32_t *table = object->gnu_hash, bucket_count = table[0], first_symbol = table[1];
    const uint32_t *buckets = table + 4 + table[2] * (sizeof(ElfW(Addr)) / sizeof *table),
                   *chain = buckets + bucket_count;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index && index >= first_symbol;
         index++) {
        uint32_t link = chain[index - first_symbol];
        const ElfW(Sym) *symbol = (link | 1) == (hash | 1) ? symbol_if_named(object, index, name) : NULL;
        if (symbol || (link & 1))
            return symbol;
    }
    return NULL;
}

static const ElfW(Sym) * find_by_sysv_hash(const struct object *object, const char *name)
{
    uint32_t hash = elf_sysv_hash(name);
    const Elf_Symndx *table = object->sysv_hash, *buckets = table + 2, *chain = buckets + table[0];
    const ElfW(Sym) *symbol = NULL;
    for (size_t index = table[0] ? buckets[hash % table[0]] : 0; index && !symbol; index = chain[index])
        symbol = symbol_if_named(object, index, name);
    return symbol;
}

static const ElfW(Sym) * find_symbol(const struct object *object, const char *name)
{
    if (!object->symbols || !object->strings)
        return NULL;
    return object->gnu_hash    ? find_by_gnu_hash(object, name)
           : object->sysv_hash ? find_by_sysv_hash(object, name)
                               : NULL;
}

void *object_function(const struct object *object, const char *name)
{
    const ElfW(Sym) *symbol = find_symbol(object, name);
    bool is_code = symbol && (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC ||
                              ELF64_ST_TYPE(symbol->st_info) == STT_NOTYPE);
    return is_code ? (void *)(object->info->dlpi_addr + symbol->st_value) : NULL;
}

struct range object_symbol(const struct object *object, const char *name)
{
    const ElfW(Sym) *symbol = find_symbol(object, name);
    uint64_t start = symbol ? object->info->dlpi_addr + symbol->st_value : 0;
    return (struct range){start, symbol ? start + symbol->st_size : 0};
}

struct range object_segment_at(const struct object *object, uint64_t address)
{
    for (size_t i = 0; i < object->info->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &object->info->dlpi_phdr[i];
        uint64_t start = object->info->dlpi_addr + header->p_vaddr;
        struct range segment = {start, start + header->p_memsz};
        if (header->p_type == PT_LOAD && range_holds(segment, address))
            return segment;
    }
    return (struct range){0, 0};
}

/* The context starts as the empty range at the address. */
static bool look_for_segment(const struct object *object, void *context)
{
    struct range *found = context, segment = object_segment_at(object, found->start);
    if (range_size(segment))
        *found = segment;
    return !range_size(segment);
}

struct range objects_segment_at(uint64_t address)
{
    struct range found = {address, address};
    objects_each(look_for_segment, &found);
    return found;
}

bool object_is_ours(const struct object *object)
{
    return range_size(object_segment_at(object, (uintptr_t)object_is_ours)) > 0;
}
