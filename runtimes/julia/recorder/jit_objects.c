/* Indexes each new entry by its section headers. */
#include "runtimes/julia/recorder/jit_objects.h"

#include <elf.h>

enum { FIRST_ENTRY_OFFSET = 16, MOST_NEW_ENTRIES = 1 << 20, LARGEST_OBJECT = 256 << 20 };

/* As GDB's manual declares it. */
struct jit_code_entry {
    uint64_t next, previous, bytes, size;
};

static void index_entry(struct jit_objects *objects, const struct jit_code_entry *entry)
{
    Elf64_Ehdr header;
    if (entry->size > LARGEST_OBJECT ||
        !target_read_all(objects->target, entry->bytes, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        vec_push(&objects->objects, (struct jit_object){.bytes = {entry->bytes, entry->bytes + entry->size}}))
        return;
    size_t size = header.e_shnum * sizeof(Elf64_Shdr);
    Elf64_Shdr *sections = mem_alloc(size);
    bool is_read =
        sections && target_read_all(objects->target, entry->bytes + header.e_shoff, sections, size);
    for (size_t i = 0; is_read && i < header.e_shnum; i++) {
        struct range code = {sections[i].sh_addr, sections[i].sh_addr + sections[i].sh_size};
        if (sections[i].sh_flags & SHF_EXECINSTR && code.start && code.start < code.end)
            rangemap_insert(&objects->code, (struct range_entry){code, .number = objects->objects.count - 1});
    }
    mem_free(sections);
}

static void index_news(struct jit_objects *objects, struct jit_object_list *list)
{
    uint64_t first = target_get(objects->target, uint64_t, list->descriptor + FIRST_ENTRY_OFFSET);
    struct jit_code_entry entry = {.next = first};
    for (size_t left = MOST_NEW_ENTRIES; left && entry.next && entry.next != list->newest &&
                                         target_read_all(objects->target, entry.next, &entry, sizeof entry);
         left--)
        index_entry(objects, &entry);
    list->newest = first ? first : list->newest;
}

struct debug_info *jit_objects_find(struct jit_objects *objects, uint64_t address)
{
    if (!rangemap_at(&objects->code, address))
        vec_each (list, &objects->lists)
            index_news(objects, list);
    const struct range_entry *entry = rangemap_at(&objects->code, address);
    if (!entry)
        return NULL;
    struct jit_object *object = &objects->objects.items[entry->number];
    size_t size = range_size(object->bytes);
    uint8_t *bytes = size ? mem_alloc(size) : NULL;
    if (bytes && target_read_all(objects->target, object->bytes.start, bytes, size))
        object->info = debug_info_open_object(bytes, size);
    else
        mem_free(bytes);
    object->bytes = (struct range){0};
    return object->info;
}

void jit_objects_free(struct jit_objects *objects)
{
    vec_each (object, &objects->objects)
        debug_info_close(object->info);
    vec_free(&objects->objects);
    vec_free(&objects->lists);
    rangemap_free(&objects->code);
}
