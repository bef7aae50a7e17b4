/* Follows DT_DEBUG to the list of objects, and looks names up in their hash tables. Another thread may be
 * unloading one, so all is read in ways that fail instead of faulting, and every walk is bounded. */
#include "os/loaded.h"

#include "os/elf_hash.h"
#include "os/safe_read.h"

#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>

enum { MOST_OBJECTS = 8192, MOST_DYNAMIC_ENTRIES = 1024, LONGEST_CHAIN = 256, LONGEST_NAME = 128 };

struct hash_tables {
    struct target *target;
    uint64_t symbols, strings, gnu_hash, hash;
};

/* The program's own headers are always there, and can be read directly. */
uint64_t loaded_first(void)
{
    int saved = errno;
    const Elf64_Phdr *headers = (const Elf64_Phdr *)getauxval(AT_PHDR);
    size_t count = headers ? getauxval(AT_PHNUM) : 0;
    errno = saved;
    uint64_t bias = 0, dynamic = 0;
    for (size_t i = 0; i < count; i++) {
        if (headers[i].p_type == PT_PHDR)
            bias = (uintptr_t)headers - headers[i].p_vaddr;
        else if (headers[i].p_type == PT_DYNAMIC)
            dynamic = bias + headers[i].p_vaddr;
    }
    for (const Elf64_Dyn *entry = (const Elf64_Dyn *)dynamic; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_DEBUG && entry->d_un.d_ptr)
            return (uintptr_t)((const struct r_debug *)entry->d_un.d_ptr)->r_map;
    return 0;
}

static size_t fetch(struct target *target, uint64_t address, void *out, size_t size)
{
    return target ? target_read(target, address, out, size) : safe_read(address, out, size);
}

static bool fetch_all(struct target *target, uint64_t address, void *out, size_t size)
{
    return fetch(target, address, out, size) == size;
}

static bool read_node(uint64_t node, struct loaded *object)
{
    object->node = node;
    return node && fetch_all(object->target, node, object, offsetof(struct loaded, node));
}

bool loaded_next(struct loaded *object)
{
    struct loaded next = {.position = object->position + 1, .target = object->target};
    uint64_t node = object->node     ? object->next
                    : object->target ? object->target->first_object
                                     : loaded_first();
    if (next.position > MOST_OBJECTS || !read_node(node, &next))
        return false;
    *object = next;
    return true;
}

bool loaded_changed(const struct loaded *last)
{
    struct loaded now = {.target = last->target};
    return !read_node(last->node, &now) || memcmp(&now, last, offsetof(struct loaded, node)) != 0;
}

bool loaded_path(const struct loaded *object, char *out, size_t size)
{
    return memchr(out, '\0', fetch(object->target, object->path, out, size)) != NULL;
}

static bool string_is(const struct hash_tables *tables, uint64_t address, const char *text)
{
    char found[LONGEST_NAME];
    size_t size = strlen(text) + 1;
    return size <= sizeof found && fetch_all(tables->target, address, found, size) &&
           memcmp(found, text, size) == 0;
}

static bool read_tables(const struct loaded *object, struct hash_tables *tables)
{
    Elf64_Dyn entries[32];
    for (size_t done = 0, count = 1; count && done < MOST_DYNAMIC_ENTRIES; done += count) {
        count = fetch(object->target, object->dynamic + done * sizeof *entries, entries, sizeof entries) /
                sizeof *entries;
        for (const Elf64_Dyn *entry = entries; entry < entries + count; entry++) {
            /* glibc has added the bias to these; musl has not. */
            uint64_t address = entry->d_un.d_ptr + (entry->d_un.d_ptr < object->bias ? object->bias : 0);
            if (entry->d_tag == DT_NULL)
                return tables->symbols && tables->strings;
            if (entry->d_tag == DT_SYMTAB)
                tables->symbols = address;
            else if (entry->d_tag == DT_STRTAB)
                tables->strings = address;
            else if (entry->d_tag == DT_GNU_HASH)
                tables->gnu_hash = address;
            else if (entry->d_tag == DT_HASH)
                tables->hash = address;
        }
    }
    return false;
}

static uint32_t word_at(const struct hash_tables *tables, uint64_t table, uint64_t index)
{
    uint32_t word;
    return fetch_all(tables->target, table + index * sizeof word, &word, sizeof word) ? word : 0;
}

static uint64_t value_if_named(const struct hash_tables *tables, uint32_t index, const char *name)
{
    Elf64_Sym symbol;
    bool matches =
        fetch_all(tables->target, tables->symbols + index * sizeof symbol, &symbol, sizeof symbol) &&
        symbol.st_shndx != SHN_UNDEF && string_is(tables, tables->strings + symbol.st_name, name);
    return matches ? symbol.st_value : 0;
}

static uint64_t search_gnu_hash(const struct hash_tables *tables, const char *name)
{
    struct {
        uint32_t buckets, first_symbol, filter_words, filter_shift;
    } header;
    if (!fetch_all(tables->target, tables->gnu_hash, &header, sizeof header) || !header.buckets)
        return 0;
    uint32_t hash = elf_gnu_hash(name);
    uint64_t buckets = tables->gnu_hash + sizeof header + header.filter_words * sizeof(uint64_t), value = 0;
    uint32_t index = word_at(tables, buckets, hash % header.buckets), link = 0;
    if (!index || index < header.first_symbol)
        return 0;
    /* The low bit of a link ends the chain. */
    for (int steps = 0; steps < LONGEST_CHAIN && !value && !(link & 1); steps++, index++) {
        link = word_at(tables, buckets, (uint64_t)header.buckets + index - header.first_symbol);
        if ((link | 1) == (hash | 1))
            value = value_if_named(tables, index, name);
    }
    return value;
}

static uint64_t search_hash(const struct hash_tables *tables, const char *name)
{
    uint32_t hash = elf_sysv_hash(name), buckets = word_at(tables, tables->hash, 0);
    uint64_t value = 0;
    uint32_t index = buckets ? word_at(tables, tables->hash, 2 + hash % buckets) : 0;
    for (int steps = 0; steps < LONGEST_CHAIN && index && !value; steps++) {
        value = value_if_named(tables, index, name);
        index = word_at(tables, tables->hash, UINT64_C(2) + buckets + index);
    }
    return value;
}

uint64_t loaded_lookup(const struct loaded *object, const char *name)
{
    struct hash_tables tables = {.target = object->target};
    if (!read_tables(object, &tables))
        return 0;
    uint64_t value = tables.gnu_hash ? search_gnu_hash(&tables, name) : search_hash(&tables, name);
    return value ? object->bias + value : 0;
}

uint64_t loaded_find(const char *name, struct loaded *object)
{
    uint64_t address = 0;
    for (*object = (struct loaded){0}; !address && loaded_next(object);)
        address = loaded_lookup(object, name);
    return address;
}
