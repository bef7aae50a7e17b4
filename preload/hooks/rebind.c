/* The dlopen hook must tail-call, so it cannot act once the library is there. The worker looks instead,
 * at growing intervals. What the library maps before that is found through /proc/self/maps. */
#include "preload/hooks/rebind.h"

#include "preload/hooks/objects.h"
#include "preload/os/file.h"

#include <fcntl.h>

#define FIRST_DELAY (250 * MICROSECOND) /* about what a small library takes to load */
#define LAST_DELAY (4 * SECOND)

static const char names[][16] = {"mmap",    "mmap64", "mprotect", "pkey_mprotect", "mremap", "munmap",
                                 "syscall", "open",   "open64",   "fopen",         "fopen64"};

static struct {
    uint64_t due, delay;
    uint64_t unloads;                /* the loader's count, when `done` was last right */
    struct bases VEC(uint64_t) done; /* objects that need nothing more */
} state;

struct pass {
    uintptr_t first[COUNT_OF(names)], ours[COUNT_OF(names)], libc[COUNT_OF(names)];
    struct file *memory;
    bool behind_libc, changed;
};

/* Slots are often read-only by now. Writing through the kernel needs no mprotect, which would race with
 * the loader's. */
static void write_slot(struct pass *pass, const uintptr_t *slot, uintptr_t value)
{
    if (pass->memory || !file_open(&pass->memory, "/proc/thread-self/mem", O_WRONLY))
        pass->changed |= !file_write(pass->memory, (uintptr_t)slot, &value, sizeof value);
}

/* Returns false if the loader has yet to fill a slot. */
static bool rebind_slots(struct pass *pass, const struct object *object, struct relocations table)
{
    bool filled = true;
    for (size_t i = 0; table.items && i < table.count; i++) {
        const ElfW(Sym) *symbol = &object->symbols[ELF64_R_SYM(table.items[i].r_info)];
        const char *name = object->strings + symbol->st_name;
        for (size_t hook = 0; symbol->st_shndx == SHN_UNDEF && hook < COUNT_OF(names); hook++) {
            if (*name != *names[hook] || strcmp(name, names[hook]) != 0)
                continue;
            const uintptr_t *slot = (const uintptr_t *)(object->info->dlpi_addr + table.items[i].r_offset);
            uintptr_t value = __atomic_load_n(slot, __ATOMIC_RELAXED);
            /* A lazy slot points into its own object. It may be bound for an interposer ahead of us. */
            bool lazy = range_size(object_segment_at(object, value)) && pass->first[hook] == pass->ours[hook];
            if (pass->ours[hook] && value && (value == pass->libc[hook] || lazy))
                write_slot(pass, slot, pass->ours[hook]);
            else if (!value || range_size(object_segment_at(object, object->info->dlpi_addr + value)))
                filled = false;
        }
    }
    return filled;
}

static bool find_definitions(const struct object *object, void *context)
{
    struct pass *pass = context;
    bool ours = object_is_ours(object), is_libc = object_function(object, "__libc_start_main") != NULL;
    for (size_t hook = 0; hook < COUNT_OF(names); hook++) {
        uintptr_t function = (uintptr_t)object_function(object, names[hook]);
        pass->first[hook] = pass->first[hook] ?: function;
        if (ours)
            pass->ours[hook] = function;
        else if (is_libc)
            pass->libc[hook] = function;
    }
    return !is_libc;
}

static bool rebind_object(const struct object *object, void *context)
{
    struct pass *pass = context;
    /* libc comes with the program, so what lies before it was not loaded by dlopen. */
    if (!pass->behind_libc) {
        pass->behind_libc = object_function(object, "__libc_start_main") != NULL;
        return true;
    }
    if (object->info->dlpi_subs != state.unloads)
        state.done.count = 0;
    state.unloads = object->info->dlpi_subs;
    vec_each (base, &state.done)
        if (*base == object->info->dlpi_addr)
            return true;
    if (!object->symbols || !object->strings)
        return true;
    bool calls_filled = rebind_slots(pass, object, object->calls);
    if (rebind_slots(pass, object, object->data) && calls_filled)
        (void)vec_push(&state.done, object->info->dlpi_addr);
    return true;
}

void rebind_expect(uint64_t now)
{
    state.delay = FIRST_DELAY;
    state.due = now + FIRST_DELAY;
}

uint64_t rebind_poll(uint64_t now, bool *changed)
{
    if (state.delay && now >= state.due) {
        struct pass pass = {0};
        objects_each(find_definitions, &pass);
        objects_each(rebind_object, &pass);
        file_close(pass.memory);
        *changed = pass.changed;
        state.delay = state.delay < LAST_DELAY ? 2 * state.delay : 0;
        state.due = now + state.delay;
    }
    return state.delay ? state.due : NEVER;
}

void rebind_abandon(void)
{
    state.done = (struct bases){0};
}
