/* The dlopen hook must tail-call, so it cannot act once the library is there. The worker looks instead,
 * at growing intervals. What the library maps before that is found by a rescan. */
#include "preload/hooks/rebind.h"

#include "os/file.h"
#include "os/objects.h"

#include <fcntl.h>
#include <sys/auxv.h>

#define FIRST_DELAY (500 * MICROSECOND) /* about what a small library takes to load */
#define LAST_DELAY (2 * SECOND)

static const char names[][16] = {"mmap",    "mmap64", "mprotect", "pkey_mprotect", "mremap", "munmap",
                                 "syscall", "open",   "open64",   "fopen",         "fopen64"};

/* Objects are counted as the loader does: each load has the next number. */
static struct {
    uint64_t due, delay;
    uint64_t done, expected; /* the loads that need nothing more, and the last that was announced */
    struct binding {
        uintptr_t first, ours, libc;
    } bindings[COUNT_OF(names)];
    uintptr_t rebound[64]; /* where the latest objects whose slots we wrote are loaded */
    size_t rebound_count;
} state;

struct pass {
    struct file *memory;
    uint64_t loads, left; /* all so far, and the objects still to be visited */
    bool changed, unfilled;
};

/* Slots are often read-only by now. Writing through the kernel needs no mprotect, which would race with
 * the loader's. */
static void write_slot(struct pass *pass, const uintptr_t *slot, uintptr_t value)
{
    if (pass->memory || !file_open(&pass->memory, "/proc/thread-self/mem", O_WRONLY))
        pass->changed |= !file_write(pass->memory, (uintptr_t)slot, &value, sizeof value);
}

static bool is_rebound(const struct object *object)
{
    for (size_t i = 0; i < MIN(state.rebound_count, COUNT_OF(state.rebound)); i++)
        if (state.rebound[i] == object->info->dlpi_addr)
            return true;
    return false;
}

static void rebind_slot(struct pass *pass, const struct object *object, const uintptr_t *slot,
                        const struct binding *binding)
{
    uintptr_t value = __atomic_load_n(slot, __ATOMIC_RELAXED);
    /* A lazy slot points into its own object. It may be bound for an interposer ahead of us. */
    bool lazy = range_size(object_segment_at(object, value)) && binding->first == binding->ours;
    if (value && (value == binding->libc || lazy)) {
        if (!is_rebound(object))
            state.rebound[state.rebound_count++ % COUNT_OF(state.rebound)] = object->info->dlpi_addr;
        write_slot(pass, slot, binding->ours);
    } else if (!value || range_size(object_segment_at(object, object->info->dlpi_addr + value))) {
        pass->unfilled = true;
    }
}

static void rebind_slots(struct pass *pass, const struct object *object, struct relocations table)
{
    /* Imports come before the hashed symbols, so most relocations need no look at theirs. */
    size_t imports_end = object->gnu_hash && object->gnu_hash[1] > 1 ? object->gnu_hash[1] : SIZE_MAX;
    for (size_t i = 0; table.items && i < table.count; i++) {
        size_t index = ELF64_R_SYM(table.items[i].r_info);
        if (index >= imports_end || object->symbols[index].st_shndx != SHN_UNDEF)
            continue;
        const char *name = object->strings + object->symbols[index].st_name;
        for (size_t hook = 0; hook < COUNT_OF(names); hook++)
            if (*name == *names[hook] && !strcmp(name, names[hook]) && state.bindings[hook].ours)
                rebind_slot(pass, object,
                            (const uintptr_t *)(object->info->dlpi_addr + table.items[i].r_offset),
                            &state.bindings[hook]);
    }
}

static bool find_bindings(const struct object *object, void *unused)
{
    (void)unused;
    bool ours = object_is_ours(object), is_libc = range_size(object_segment_at(object, (uintptr_t)getauxval));
    for (size_t hook = 0; hook < COUNT_OF(names); hook++) {
        struct binding *binding = &state.bindings[hook];
        uintptr_t function =
            ours || is_libc || !binding->first ? (uintptr_t)object_function(object, names[hook]) : 0;
        binding->first = binding->first ?: function;
        if (ours || is_libc)
            *(ours ? &binding->ours : &binding->libc) = function;
    }
    return !is_libc;
}

static int count_object(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct pass *pass = context;
    pass->loads = info->dlpi_adds;
    pass->left++;
    return 0;
}

/* The newest objects are the last. An unload in between only makes us visit an older one too. */
static bool rebind_object(const struct object *object, void *context)
{
    struct pass *pass = context;
    pass->unfilled |= object->info->dlpi_adds != pass->loads;
    pass->left -= pass->left > 0;
    if (pass->left < pass->loads - state.done && object->symbols && object->strings &&
        !object_is_ours(object)) {
        rebind_slots(pass, object, object->calls);
        rebind_slots(pass, object, object->data);
    }
    return true;
}

/* The context is the address, and becomes 0 if a rebound object holds it. */
static bool look_for_rebound(const struct object *object, void *context)
{
    uint64_t *address = context;
    if (range_size(object_segment_at(object, *address)) && is_rebound(object))
        *address = 0;
    return *address != 0;
}

bool rebind_has_touched(uint64_t address)
{
    if (state.rebound_count)
        objects_each(look_for_rebound, &address);
    return !address;
}

uint64_t rebind_count_loads(void)
{
    struct pass pass = {0};
    dl_iterate_phdr(count_object, &pass);
    return pass.loads;
}

void rebind_expect(uint64_t now, uint64_t loads)
{
    if (!state.bindings[0].ours)
        objects_each(find_bindings, NULL);
    state.done = state.delay ? MIN(state.done, loads) : loads;
    state.expected = loads + 1;
    state.delay = FIRST_DELAY;
    state.due = now + FIRST_DELAY;
}

uint64_t rebind_poll(uint64_t now, bool *changed)
{
    if (!state.delay || now < state.due)
        return state.delay ? state.due : NEVER;
    struct pass pass = {0};
    dl_iterate_phdr(count_object, &pass);
    bool arrivals = pass.loads > state.done;
    if (arrivals)
        objects_each(rebind_object, &pass);
    file_close(pass.memory);
    *changed |= pass.changed;
    if (!pass.unfilled)
        state.done = pass.loads;
    /* A library's dependencies follow it at once; a name that is loaded already brings nothing. */
    bool over = state.delay >= LAST_DELAY || (!arrivals && state.done >= state.expected);
    state.delay = over ? 0 : state.delay * (arrivals ? 2 : 4);
    state.due = now + state.delay;
    return over ? NEVER : state.due;
}
