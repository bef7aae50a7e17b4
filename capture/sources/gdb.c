/* Looks for descriptors among the dynamic symbols, and in the files of objects that generate code. */
#include "capture/sources/gdb.h"

#include "os/log.h"
#include "os/symbol_file.h"

#include <limits.h>

#define DESCRIPTOR "__jit_debug_descriptor"
enum { LARGEST_DESCRIPTOR = 64 };

struct descriptor_search {
    struct symbol_file table;
    uint64_t value;
};

static void check_symbol(void *context, const Elf64_Sym *symbol, uint32_t index)
{
    (void)index;
    struct descriptor_search *search = context;
    /* Some runtimes add members of their own. */
    if (ELF64_ST_TYPE(symbol->st_info) != STT_OBJECT || symbol->st_size < sizeof(struct gdb_descriptor) ||
        symbol->st_size > LARGEST_DESCRIPTOR)
        return;
    char name[sizeof DESCRIPTOR + 1];
    symbol_file_name(&search->table, symbol, name, sizeof name);
    if (strcmp(name, DESCRIPTOR) == 0)
        search->value = symbol->st_value;
}

static int open_table(const struct loaded *object, struct symbol_file *table)
{
    struct target *target = object->target;
    char own[PATH_MAX];
    struct bytes path = {0};
    int error = -ENOENT;
    if (object->position == 1)
        error = bytes_printf(&path, "%s/exe", target->is_self ? "/proc/thread-self" : target->proc);
    else if (loaded_path(object, own, sizeof own))
        error = (*own == '/' ? target_root(target, &path) : bytes_printf(&path, "%s/cwd/", target->proc))
                    ?: bytes_printf(&path, "%s", own);
    error = error ?: symbol_file_open(table, (char *)path.items);
    vec_free(&path);
    return error;
}

static uint64_t search_file(const struct loaded *object)
{
    struct descriptor_search search = {0};
    if (open_table(object, &search.table))
        return 0;
    if (search.table.full)
        symbol_file_each(&search.table, check_symbol, &search);
    symbol_file_close(&search.table);
    return search.value ? object->bias + search.value : 0;
}

static void follow(struct gdb_source *gdb, uint64_t address)
{
    vec_each (list, &gdb->lists)
        if (list->address == address)
            return;
    if (address && !vec_push(&gdb->lists, (struct gdb_list){.address = address}))
        log_debug("gdb: following the descriptor at %lx", address);
}

/* GDB needs no export, so programs seldom have one. Reading a symbol table takes up to milliseconds, so only
 * those of objects that make code are read, and not where the runtime reports it all. The program's own is
 * read at the end, in case it made raw system calls. */
static bool is_worth_reading(struct gdb_source *gdb, const struct loaded *object, bool last)
{
    /* Linkers put the code before the dynamic section. */
    struct range code = {object->bias, object->dynamic};
    return gdb->ring->telling == TELLING_NONE &&
           ((gdb->generators_seen && generators_have_one_in(gdb->generators, code)) ||
            (last && object->position == 1));
}

static void search_objects(struct gdb_source *gdb, bool last)
{
    struct hashmap present = {0};
    for (gdb->last_loaded = (struct loaded){.target = gdb->reader.target}; loaded_next(&gdb->last_loaded);) {
        const struct loaded *object = &gdb->last_loaded;
        const struct hashmap_entry *before = hashmap_find(&gdb->searched, object->dynamic);
        uint64_t address = before ? 0 : loaded_lookup(object, DESCRIPTOR);
        bool done = address || (before && before->number);
        if (!done && (done = is_worth_reading(gdb, object, last)))
            address = search_file(object);
        follow(gdb, address);
        hashmap_put(&present, (struct hashmap_entry){object->dynamic, .number = done});
    }
    hashmap_free(&gdb->searched);
    gdb->searched = present;
}

void gdb_source_poll(struct gdb_source *gdb, uint64_t now, bool last)
{
    uint32_t seen = gdb->generators_seen;
    gdb->generators_seen = gdb->ring->generators_seen;
    if (seen != gdb->generators_seen || last || !gdb->searched.count || loaded_changed(&gdb->last_loaded))
        search_objects(gdb, last);
    vec_each (list, &gdb->lists)
        gdb_list_poll(list, &gdb->reader, now, last);
}

void gdb_source_free(struct gdb_source *gdb)
{
    vec_each (list, &gdb->lists)
        hashmap_free(&list->known);
    vec_free(&gdb->lists);
    hashmap_free(&gdb->searched);
}
