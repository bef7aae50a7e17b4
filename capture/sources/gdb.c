/* The GDB JIT interface: finds the descriptor in each object that defines one. LLVM, Erlang and others fill
 * it by default, and Julia when it is asked to. */
#include "capture/sources/gdb_list.h"
#include "os/loaded.h"
#include "os/log.h"
#include "os/symbol_file.h"
#include "runtimes/host.h"

#include <limits.h>
#include <stdatomic.h>

#define DESCRIPTOR "__jit_debug_descriptor"

static struct {
    struct gdb_lists VEC(struct gdb_list) lists;
    struct rangemap searched; /* the objects' dynamic sections, and whether their files were read too */
    struct loaded last_loaded;
    atomic_bool new_maker, any_maker; /* set once the sources of V8 and HotSpot have had their say */
} gdb;

struct search {
    struct symbol_file table;
    uint64_t value;
};

static void check_symbol(void *context, const Elf64_Sym *symbol, uint32_t index)
{
    (void)index;
    struct search *search = context;
    if (ELF64_ST_TYPE(symbol->st_info) != STT_OBJECT || symbol->st_size < sizeof(struct gdb_descriptor))
        return;
    char name[sizeof DESCRIPTOR + 1];
    symbol_file_name(&search->table, symbol, name, sizeof name);
    if (strcmp(name, DESCRIPTOR) == 0)
        search->value = symbol->st_value;
}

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

static void follow(uint64_t address)
{
    vec_each (list, &gdb.lists)
        if (list->address == address)
            return;
    if (address && !vec_push(&gdb.lists, (struct gdb_list){.address = address}))
        log_debug("gdb: following the descriptor at %lx", address);
}

/* GDB needs no export, so programs seldom have one. Reading a symbol table takes up to milliseconds, so only
 * those of objects that make code are read, and not those of V8 or HotSpot. The program's own is read at the
 * end, in case it made raw system calls. */
static bool is_worth_reading(const struct loaded *object, bool last)
{
    /* Linkers put the code before the dynamic section. */
    struct range code = {object->bias, object->dynamic};
    return names_telling() == TELLING_NONE &&
           ((gdb.any_maker && names_have_maker_in(code)) || (last && object->position == 1));
}

static void search_objects(bool last)
{
    struct rangemap present = {0};
    for (gdb.last_loaded = (struct loaded){0}; loaded_next(&gdb.last_loaded);) {
        const struct loaded *object = &gdb.last_loaded;
        const struct range_entry *before = rangemap_at(&gdb.searched, object->dynamic);
        uint64_t address = before ? 0 : loaded_lookup(object, DESCRIPTOR);
        bool done = address || (before && before->number);
        if (!done && (done = is_worth_reading(object, last)))
            address = search_file(object);
        follow(address);
        rangemap_insert(&present,
                        (struct range_entry){{object->dynamic, object->dynamic + 1}, .number = done});
    }
    rangemap_free(&gdb.searched);
    gdb.searched = present;
}

static void maker_seen(void)
{
    gdb.any_maker = true;
    gdb.new_maker = true;
}

static void poll_lists(uint64_t now, bool last)
{
    if (atomic_exchange(&gdb.new_maker, false) || last || !gdb.searched.count ||
        loaded_changed(&gdb.last_loaded))
        search_objects(last);
    vec_each (list, &gdb.lists)
        gdb_list_poll(list, now, last);
}

const struct runtime_host gdb_source = {.name = "gdb", .maker_seen = maker_seen, .poll = poll_lists};
