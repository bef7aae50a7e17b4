/* Where the dlopen hook must end in a jump, it cannot act once the library is there. Later hooks and the
 * worker look instead, at growing intervals. What the library maps before that is found by a rescan of the
 * mappings. */
#include "preload/hooks/rebind.h"

#include "os/objects.h"
#include "os/sys.h"
#include "preload/engine/post.h"

#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>

#define FIRST_DELAY (500 * MICROSECOND) /* about what a small library takes to load */
#define LAST_DELAY (2 * SECOND)

static const char names[][16] = {"mmap",    "mmap64", "mprotect", "pkey_mprotect", "mremap", "munmap",
                                 "syscall", "open",   "open64",   "fopen",         "fopen64"};

/* Objects are counted as the loader does: each load has the next number. */
static struct {
    atomic_bool busy;
    _Atomic uint64_t
        announced; /* one more than the loads before the first library that no pass has heard of, or 0 */
    _Atomic uint64_t delay;
    uint64_t due;
    uint64_t done, expected; /* the loads that need nothing more, and the last that was announced */
    struct binding {
        uintptr_t first, ours, libc;
    } bindings[COUNT_OF(names)];
    struct range rebound[64]; /* the latest objects whose slots we wrote */
    _Atomic size_t rebound_count;
} state;

struct rebind_pass {
    int memory;           /* a descriptor, or -1 */
    uint64_t loads, left; /* all so far, and the objects still to be visited */
    bool changed, unfilled;
};

/* Slots are often read-only by now. Writing through the kernel needs no mprotect, which would race with
 * the loader's. */
static void write_slot(struct rebind_pass *pass, const uintptr_t *slot, uintptr_t value)
{
    if (pass->memory < 0)
        pass->memory = sys(SYS_openat, AT_FDCWD, "/proc/thread-self/mem", O_WRONLY | O_CLOEXEC);
    pass->changed |= sys(SYS_pwrite64, pass->memory, &value, sizeof value, slot) == sizeof value;
}

bool rebind_has_touched(uint64_t address)
{
    for (size_t i = 0; i < MIN(state.rebound_count, COUNT_OF(state.rebound)); i++)
        if (range_holds(state.rebound[i], address))
            return true;
    return false;
}

static void rebind_slot(struct rebind_pass *pass, const struct object *object, const uintptr_t *slot,
                        const struct binding *binding)
{
    uintptr_t value = __atomic_load_n(slot, __ATOMIC_RELAXED);
    /* A lazy slot points into its own object. It may be bound for an interposer ahead of us. */
    bool lazy = range_size(object_segment_at(object, value)) && binding->first == binding->ours;
    if (value && (value == binding->libc || lazy)) {
        /* Linkers put the code before the slots. */
        struct range code = {object->info->dlpi_addr, (uintptr_t)slot};
        if (!rebind_has_touched(code.start))
            state.rebound[state.rebound_count++ % COUNT_OF(state.rebound)] = code;
        write_slot(pass, slot, binding->ours);
    } else if (!value || range_size(object_segment_at(object, object->info->dlpi_addr + value))) {
        pass->unfilled = true;
    }
}

static void rebind_slots(struct rebind_pass *pass, const struct object *object, struct relocations table)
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
    struct rebind_pass *pass = context;
    pass->loads = info->dlpi_adds;
    pass->left++;
    return 0;
}

/* The newest objects are the last. An unload in between only makes us visit an older one too. */
static bool rebind_object(const struct object *object, void *context)
{
    struct rebind_pass *pass = context;
    pass->unfilled |= object->info->dlpi_adds != pass->loads;
    pass->left -= pass->left > 0;
    if (pass->left < pass->loads - state.done && object->symbols && object->strings &&
        !object_is_ours(object)) {
        rebind_slots(pass, object, object->calls);
        rebind_slots(pass, object, object->data);
    }
    return true;
}

static struct rebind_pass begin_pass(void)
{
    struct rebind_pass pass = {.memory = -1};
    dl_iterate_phdr(count_object, &pass);
    return pass;
}

void rebind_expect(void)
{
    atomic_compare_exchange_strong(&state.announced, &(uint64_t){0}, begin_pass().loads + 1);
}

bool rebind_is_expected(void)
{
    return state.announced || state.delay;
}

static void take_announcement(uint64_t now)
{
    uint64_t expected = atomic_exchange(&state.announced, 0);
    if (!expected)
        return;
    if (!state.bindings[0].ours)
        objects_each(find_bindings, NULL);
    state.done = state.delay ? MIN(state.done, expected - 1) : expected - 1;
    state.expected = expected;
    state.delay = FIRST_DELAY;
    state.due = now;
}

static void rebind_arrivals(uint64_t now)
{
    struct rebind_pass pass = begin_pass();
    bool arrivals = pass.loads > state.done;
    if (arrivals)
        objects_each(rebind_object, &pass);
    if (pass.memory >= 0)
        sys(SYS_close, pass.memory);
    if (pass.changed && post_ring) {
        post_ring->doubt = true; /* the library may have been quicker */
        ring_nudge(post_ring);
    }
    if (!pass.unfilled)
        state.done = pass.loads;
    /* A library's dependencies follow it at once; a name that is loaded already brings nothing. */
    bool over = state.delay >= LAST_DELAY || (!arrivals && state.done >= state.expected);
    state.due = now + state.delay;
    state.delay = over ? 0 : state.delay * (arrivals ? 2 : 4);
}

static uint64_t poll_unless_early(bool even_if_early)
{
    uint64_t now = sys_now();
    if (!rebind_is_expected())
        return NEVER;
    if (atomic_exchange(&state.busy, true))
        return now + FIRST_DELAY;
    take_announcement(now);
    if (state.delay && (even_if_early || now >= state.due))
        rebind_arrivals(now);
    uint64_t due = state.delay ? state.due : NEVER;
    state.busy = false;
    return due;
}

uint64_t rebind_poll(void)
{
    return poll_unless_early(false);
}

void rebind_now(void)
{
    poll_unless_early(true);
}

void rebind_forked(void)
{
    state.busy = false;
}
