/* Follows DT_DEBUG to the list of objects, and looks names up in their hash tables. Another thread may be
 * unloading one, so all is read in ways that fail instead of faulting, and every walk is bounded. */
#include "os/loaded.h"

#include "os/dynamic_symbols.h"
#include "os/safe_read.h"

#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>

enum { MOST_OBJECTS = 8192, MOST_DYNAMIC_ENTRIES = 1024 };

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

static size_t read_self(struct target *target, uint64_t address, void *out, size_t size)
{
    (void)target;
    return safe_read(address, out, size);
}

static struct target *target_of(const struct loaded *object)
{
    static const struct target_calls calls = {.read = read_self};
    static struct target self = {.calls = &calls};
    return object->target ?: &self;
}

static bool read_node(uint64_t node, struct loaded *object)
{
    object->node = node;
    return node && target_read_all(target_of(object), node, object, offsetof(struct loaded, node));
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
    return memchr(out, '\0', target_read(target_of(object), object->path, out, size)) != NULL;
}

static bool read_tables(const struct loaded *object, struct dynamic_symbols *tables)
{
    Elf64_Dyn entries[32];
    for (size_t done = 0, count = 1; count && done < MOST_DYNAMIC_ENTRIES; done += count) {
        count = target_read(target_of(object), object->dynamic + done * sizeof *entries, entries,
                            sizeof entries) /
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
                tables->sysv_hash = address;
            else if (entry->d_tag == DT_VERSYM)
                tables->versions = address;
        }
    }
    return false;
}

struct range loaded_symbol(const struct loaded *object, const char *name)
{
    struct dynamic_symbols tables = {.target = target_of(object)};
    Elf64_Sym symbol;
    bool found =
        read_tables(object, &tables) && dynamic_symbols_find(&tables, name, &symbol) && symbol.st_value;
    uint64_t start = found ? object->bias + symbol.st_value : 0;
    return (struct range){start, found ? start + symbol.st_size : 0};
}

uint64_t loaded_lookup(const struct loaded *object, const char *name)
{
    return loaded_symbol(object, name).start;
}

uint64_t loaded_find(const char *name, struct loaded *object)
{
    uint64_t address = 0;
    for (*object = (struct loaded){0}; !address && loaded_next(object);)
        address = loaded_lookup(object, name);
    return address;
}
