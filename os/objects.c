/* Dynamic sections. */
#include "os/objects.h"

#include "os/dynamic_symbols.h"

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

/* The loader's lock keeps the object in place. */
static size_t read_directly(struct target *target, uint64_t address, void *out, size_t size)
{
    (void)target;
    memcpy(out, (const void *)address, size);
    return size;
}

static bool find_symbol(const struct object *object, const char *name, Elf64_Sym *symbol)
{
    static const struct target_calls calls = {.read = read_directly};
    static struct target self = {.calls = &calls};
    struct dynamic_symbols tables = {&self,
                                     (uintptr_t)object->symbols,
                                     (uintptr_t)object->strings,
                                     (uintptr_t)object->gnu_hash,
                                     (uintptr_t)object->sysv_hash,
                                     (uintptr_t)object->versions};
    return dynamic_symbols_find(&tables, name, symbol);
}

void *object_function(const struct object *object, const char *name)
{
    Elf64_Sym symbol;
    bool is_code = find_symbol(object, name, &symbol) &&
                   (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC || ELF64_ST_TYPE(symbol.st_info) == STT_NOTYPE);
    return is_code ? (void *)(object->info->dlpi_addr + symbol.st_value) : NULL;
}

struct range object_symbol(const struct object *object, const char *name)
{
    Elf64_Sym symbol;
    if (!find_symbol(object, name, &symbol))
        return (struct range){0, 0};
    uint64_t start = object->info->dlpi_addr + symbol.st_value;
    return (struct range){start, start + symbol.st_size};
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
