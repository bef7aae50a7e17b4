/* The GDB JIT interface: finds the descriptor in each object that defines one. LLVM, Erlang and others fill
 * it by default, and Julia when it is asked to. */
#include "gdb_list.h"
#include "loaded.h"
#include "preload/log.h"
#include "source.h"
#include "symbol_file.h"

#include <limits.h>

#define DESCRIPTOR "__jit_debug_descriptor"

static struct {
    struct gdb_lists VEC(struct gdb_list) lists;
    struct rangemap searched; /* the objects' dynamic sections */
    struct loaded last_loaded;
} gdb;

struct search {
    struct symbol_file table;
    uint64_t value;
};

static void check_symbol(void *context, const Elf64_Sym *symbol, uint32_t index)
{
    (void)index;
    struct search *search = context;
    if (ELF64_ST_TYPE(symbol->st_info) != STT_OBJECT || symbol->st_size != sizeof(struct gdb_descriptor))
        return;
    char name[sizeof DESCRIPTOR + 1];
    symbol_file_name(&search->table, symbol, name, sizeof name);
    if (strcmp(name, DESCRIPTOR) == 0)
        search->value = symbol->st_value;
}

/* GDB needs no export, so programs seldom have one. */
static uint64_t search_file(const struct loaded *object)
{
    char path[PATH_MAX] = "/proc/thread-self/exe";
    struct search search = {0};
    if ((object->position > 1 && !loaded_path(object, path, sizeof path)) ||
        symbol_file_open(&search.table, path))
        return 0;
    if (search.table.full)
        symbol_file_each(&search.table, check_symbol, &search);
    symbol_file_close(&search.table);
    return search.value ? object->bias + search.value : 0;
}

static void search_object(const struct loaded *object)
{
    uint64_t address = loaded_lookup(object, DESCRIPTOR);
    /* The symbol tables of V8 and HotSpot are large, and we have better from them. */
    if (!address && !names_are_told())
        address = search_file(object);
    vec_each (list, &gdb.lists)
        if (list->address == address)
            return;
    if (address && !vec_push(&gdb.lists, (struct gdb_list){.address = address}))
        log_debug("gdb: following the descriptor at %lx", address);
}

static void search_new_objects(void)
{
    struct rangemap present = {0};
    for (gdb.last_loaded = (struct loaded){0}; loaded_next(&gdb.last_loaded);) {
        uint64_t dynamic = gdb.last_loaded.dynamic;
        if (!rangemap_at(&gdb.searched, dynamic))
            search_object(&gdb.last_loaded);
        rangemap_insert(&present, (struct range_entry){.range = {dynamic, dynamic + 1}});
    }
    rangemap_free(&gdb.searched);
    gdb.searched = present;
}

static void poll_lists(uint64_t now, bool last)
{
    if (!gdb.searched.count || loaded_changed(&gdb.last_loaded))
        search_new_objects();
    vec_each (list, &gdb.lists)
        gdb_list_poll(list, now, last);
}

static const char *answer(const char *name, uint64_t caller)
{
    (void)caller;
    struct loaded julia;
    return strcmp(name, "ENABLE_GDBLISTENER") == 0 && loaded_find("jl_ver_major", &julia) ? "1" : NULL;
}

const struct source gdb_source = {.bit = NAMES_GDB, .variable = answer, .poll = poll_lists};
