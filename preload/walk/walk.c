/* The walkers that have found their runtime, and the search for more. */
#include "preload/walk/walk.h"

#include "os/objects.h"
#include "os/sys.h"
#include "preload/sampler/sampler.h"
#include "preload/walk/probed_memory.h"
#include "preload/walk/removals.h"
#include "preload/walk/thread_block.h"
#include "runtimes/host.h"
#include "runtimes/walk_report.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

enum {
    MOST_RUNTIMES = 3,
    HINT_BITS = 4,
    /* Further below the thread's first frame, we are on a stack that the runtime made. */
    DEEPEST_OWN_STACK = 1 << 30,
    LARGEST_FOREIGN_STACK = 8 << 20,
};

/* The linker brackets the section that RUNTIME_WALKER fills. */
extern const struct walker *__start_jitspy_walkers[] __attribute__((visibility("hidden")));
extern const struct walker *__stop_jitspy_walkers[] __attribute__((visibility("hidden")));

struct found_runtime {
    const struct walker *walker;
    struct walk_runtime runtime;
    void *_Atomic state;
    uint64_t bias;
    size_t tls_module, tls_size;
    atomic_bool is_loaded;
};

struct walk_tables {
    struct walk_names names;
    struct likely_pages likely[1 << HINT_BITS];
};

struct loaded_image {
    struct walk_image image;
    const struct object *object;
};

static struct found_runtime found[MOST_RUNTIMES];
static _Atomic size_t found_count;
static void *_Atomic tables;
static atomic_bool is_searching, expects_library;
static uint64_t loads_seen;
static THREAD_LOCAL uint64_t memos[MOST_RUNTIMES][WALK_MEMO_WORDS];
static THREAD_LOCAL bool is_loading;

size_t walk_sample(int tid, const uint64_t *registers, uint64_t stack_top, void *out, size_t room,
                   struct other_stack *other)
{
    /* Acquire: pairs with the increment in attach. */
    size_t count = atomic_load(&found_count), size = 0;
    if (!count)
        return 0;
    struct walk_tables *shared = tables;
    uint64_t thread = (uintptr_t)pthread_self();
    struct range stack = {registers[REGISTER_SP], stack_top};
    if (range_size(stack) > DEEPEST_OWN_STACK)
        stack.end = stack.start + LARGEST_FOREIGN_STACK;

    struct probed_memory memory;
    probed_memory_open(&memory, &shared->likely[hash_address(thread, HINT_BITS)], tid);
    for (size_t i = 0; i < count; i++) {
        if (!found[i].is_loaded)
            continue;
        uint64_t block = found[i].tls_module ? thread_block(&memory.target, found[i].tls_module) : 0;
        struct walk walk = {.target = &memory.target,
                            .state = found[i].state,
                            .racing_target = racing_memory(),
                            .registers = registers,
                            .stack = stack,
                            .thread = thread,
                            .tls = {block, block ? block + found[i].tls_size : 0},
                            .memo = memos[i],
                            .names = &shared->names};
        size += walk_run(&walk, found[i].walker->walk, &found[i].runtime, (char *)out + size, room - size);
        if (walk.other.range.end)
            *other = walk.other;
    }
    probed_memory_close(&memory);
    return size;
}

struct export_search {
    const char *name;
    struct range found;
};

static bool search_program(const struct object *program, void *context)
{
    struct export_search *search = context;
    struct range copy = object_symbol(program, search->name);
    if (copy.start)
        search->found = copy;
    return false;
}

/* A program that refers to a library's variable has a copy of it, which the library uses too. */
static struct range find_export(const struct walk_image *image, const char *name)
{
    struct export_search search = {name, object_symbol(((const struct loaded_image *)image)->object, name)};
    if (range_holds(image->data, search.found.start))
        objects_each(search_program, &search);
    return search.found;
}

static struct code read_code(const struct walk_image *image)
{
    return (struct code){image->code.start, (const uint8_t *)image->code.start, range_size(image->code)};
}

static void attach(struct found_runtime *runtime, const struct walker *walker, const struct object *object)
{
    const struct dl_phdr_info *info = object->info;
    void *state = runtime->walker == walker ? runtime->state : NULL;
    if (state)
        memset(state, 0, walker->state_size);
    *runtime = (struct found_runtime){
        .walker = walker, .state = state, .bias = info->dlpi_addr, .tls_module = info->dlpi_tls_modid};
    if (walker->state_size && !sys_map_once(&runtime->state, walker->state_size))
        return;
    struct loaded_image loaded = {{.find = find_export, .read_code = read_code, .state = runtime->state},
                                  object};
    for (const ElfW(Phdr) *header = info->dlpi_phdr; header < info->dlpi_phdr + info->dlpi_phnum; header++) {
        uint64_t start = info->dlpi_addr + header->p_vaddr;
        if (header->p_type == PT_LOAD && header->p_flags & (PF_X | PF_W))
            range_widen(header->p_flags & PF_X ? &loaded.image.code : &loaded.image.data,
                        (struct range){start, start + header->p_memsz});
        else if (header->p_type == PT_TLS)
            runtime->tls_size = header->p_memsz;
    }
    if (!walker->attach(&loaded.image, &runtime->runtime) ||
        !sys_map_once(&tables, sizeof(struct walk_tables)))
        return;
    runtime->runtime.image = loaded.image.code;
    removals_matter = runtime->is_loaded = true;
    if (runtime == &found[found_count])
        found_count++;
}

/* Where the walker's runtime would go, or NULL if it has one already or there is no room. */
static struct found_runtime *place_for(const struct walker *walker)
{
    for (size_t i = 0; i < found_count; i++)
        if (found[i].walker == walker)
            return found[i].is_loaded ? NULL : &found[i];
    return found_count < MOST_RUNTIMES ? &found[found_count] : NULL;
}

/* A server may unload its plug-ins and load them again, at other addresses. */
static bool lacks_runtime(const struct object *object, void *context)
{
    struct found_runtime **sought = context;
    if (range_holds((*sought)->runtime.image,
                    (uintptr_t)object_function(object, (*sought)->walker->symbol)) &&
        object->info->dlpi_addr == (*sought)->bias && object->info->dlpi_tls_modid == (*sought)->tls_module)
        *sought = NULL;
    return *sought;
}

static void drop_unloaded(void)
{
    for (size_t i = 0; i < found_count; i++) {
        struct found_runtime *sought = &found[i];
        objects_each(lacks_runtime, (void *)&sought);
        if (sought)
            sought->is_loaded = false;
    }
}

/* A program has its own copy of a library's variable that it refers to, so only code counts. */
static bool search_object(const struct object *object, void *loads)
{
    *(uint64_t *)loads = object->info->dlpi_adds;
    if (object->info->dlpi_adds == loads_seen)
        return false;
    for (const struct walker **walker = __start_jitspy_walkers; walker < __stop_jitspy_walkers; walker++) {
        struct found_runtime *place = object_function(object, (*walker)->symbol) ? place_for(*walker) : NULL;
        if (place && names_allow(settings.names, (*walker)->name))
            attach(place, *walker, object);
    }
    return true;
}

void walk_recognise(void)
{
    int saved = errno;
    if (sampler_start() && !atomic_exchange(&is_searching, true)) {
        size_t before = found_count;
        uint64_t loads = 0;
        drop_unloaded();
        objects_each(search_object, &loads);
        loads_seen = loads;
        is_searching = false;
        if (found_count > before)
            sampler_follow_walker();
    }
    errno = saved;
}

void walk_expect_library(void)
{
    walk_catch_up();
    expects_library = is_loading = loads_seen != 0;
}

/* The first other thread to come by looks too, since the one that loaded the library may never. */
void walk_catch_up(void)
{
    if (!is_loading && !expects_library)
        return;
    expects_library = is_loading = false;
    walk_recognise();
}

void walk_forked(void)
{
    struct walk_tables *shared = tables;
    /* The loader's lock may have stayed with another thread. */
    is_searching = expects_library = is_loading = false;
    if (shared) {
        walk_names_forget(&shared->names);
        removals_forked();
    }
}
