/* All comes from the process's memory, so an interpreter whose file was since replaced is read all the same.
 */
#include "cli/record/outside/interpreters.h"

#include "cli/record/outside/proc.h"
#include "cli/terminal.h"
#include "os/settings.h"

#include <elf.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_SEGMENTS = 64, LARGEST_READ_CODE = 64 << 20 };

/* Weak, since a test may link no runtime. */
extern const struct walker *const __start_jitspy_walkers[] __attribute__((weak));
extern const struct walker *const __stop_jitspy_walkers[] __attribute__((weak));

struct foreign_image {
    struct walk_image image;
    const struct loaded *object;
    size_t tls_size;
    uint8_t *code;
};

static void read_segments(struct foreign_image *foreign)
{
    const struct loaded *object = foreign->object;
    Elf64_Ehdr file = {0};
    if (object->position == 1) {
        file.e_phoff = proc_auxiliary(object->target, AT_PHDR) - object->bias;
        file.e_phnum = proc_auxiliary(object->target, AT_PHNUM);
    } else if (!target_read_all(object->target, object->bias, &file, sizeof file)) {
        return;
    }
    Elf64_Phdr headers[MOST_SEGMENTS];
    size_t size = MIN(file.e_phnum * sizeof *headers, sizeof headers);
    size = target_read(object->target, object->bias + file.e_phoff, headers, size);
    for (const Elf64_Phdr *header = headers; header < headers + size / sizeof *headers; header++) {
        uint64_t start = object->bias + header->p_vaddr;
        if (header->p_type == PT_LOAD && header->p_flags & (PF_X | PF_W))
            range_widen(header->p_flags & PF_X ? &foreign->image.code : &foreign->image.data,
                        (struct range){start, start + header->p_memsz});
        else if (header->p_type == PT_TLS)
            foreign->tls_size = header->p_memsz;
    }
}

/* A program that refers to a library's variable has a copy of it, which the library uses too. */
static struct range find_export(const struct walk_image *image, const char *name)
{
    const struct loaded *object = ((const struct foreign_image *)image)->object;
    struct range own = loaded_symbol(object, name), copy = {0};
    struct loaded program = {.target = object->target};
    if (range_holds(image->data, own.start) && loaded_next(&program))
        copy = loaded_symbol(&program, name);
    return copy.start ? copy : own;
}

static struct code read_code(const struct walk_image *image)
{
    struct foreign_image *foreign = (struct foreign_image *)image;
    size_t size = MIN(range_size(image->code), (uint64_t)LARGEST_READ_CODE);
    foreign->code = foreign->code ?: zeroed(size, 1);
    return (struct code){image->code.start, foreign->code,
                         target_read(foreign->object->target, image->code.start, foreign->code, size)};
}

static bool has_walker(const struct interpreters *interpreters, const struct walker *walker)
{
    for (size_t i = 0; i < interpreters->count; i++)
        if (interpreters->found[i].walker == walker)
            return true;
    return false;
}

static void try_walker(struct interpreters *interpreters, const struct walker *walker,
                       struct foreign_image *foreign)
{
    if (interpreters->count == MOST_INTERPRETERS_IN_PROCESS || has_walker(interpreters, walker) ||
        !range_holds(foreign->image.code, loaded_lookup(foreign->object, walker->symbol)) ||
        !names_allow(getenv("JITSPY_NAMES"), walker->name))
        return;
    struct found_interpreter found = {walker, foreign->image.state = zeroed(walker->state_size, 1),
                                      .tls_module = interpreters->tls_modules, .tls_size = foreign->tls_size};
    if (!walker->attach(&foreign->image, &found.runtime)) {
        free(found.state);
        return;
    }
    found.runtime.image = foreign->image.code;
    interpreters->found[interpreters->count++] = found;
    interpreters->names = interpreters->names ?: zeroed(1, sizeof *interpreters->names);
}

static void search_object(struct interpreters *interpreters, const struct loaded *object)
{
    struct foreign_image foreign = {{.find = find_export, .read_code = read_code, .is_foreign = true},
                                    .object = object};
    read_segments(&foreign);
    /* The loader numbers them as they come. After an unload this may be wrong, and walkers verify it. */
    interpreters->tls_modules += foreign.tls_size > 0;
    for (const struct walker *const *walker = __start_jitspy_walkers; walker < __stop_jitspy_walkers;
         walker++)
        try_walker(interpreters, *walker, &foreign);
    free(foreign.code);
}

void interpreters_refresh(struct interpreters *interpreters)
{
    struct target *target = interpreters->target;
    struct loaded known = interpreters->last, object = {.target = target};
    if (known.node && !loaded_changed(&known))
        return;
    target->first_object = target->first_object ?: proc_first_object(target);
    while (loaded_next(&object))
        if (object.position > known.position)
            search_object(interpreters, &object);
    interpreters->last = object;
}

void interpreters_free(struct interpreters *interpreters)
{
    for (size_t i = 0; i < interpreters->count; i++)
        free(interpreters->found[i].state);
    free(interpreters->names);
}

static uint64_t robust_list_of(uint32_t tid)
{
    uint64_t head = 0;
    size_t size;
    syscall(SYS_get_robust_list, tid, &head, &size);
    return head;
}

/* The list's head has the same place in every glibc's thread. */
uint64_t thread_find_self(uint32_t tid)
{
    uint64_t head = robust_list_of(tid);
    return head ? head - (robust_list_of(0) - (uintptr_t)pthread_self()) : 0;
}

/* From glibc's dynamic thread vector, whose entry before the first holds its length. */
static struct range find_tls(struct target *target, uint64_t self, const struct found_interpreter *found)
{
    enum { ENTRY_SIZE = 16 };
#ifdef __aarch64__
    uint64_t place = (uintptr_t)__builtin_thread_pointer() - (uintptr_t)pthread_self();
#else
    uint64_t place = sizeof self;
#endif
    uint64_t vector = found->tls_size ? target_get(target, uint64_t, self + place) : 0;
    if (!vector || found->tls_module > target_get(target, uint64_t, vector - ENTRY_SIZE))
        return (struct range){0};
    uint64_t block = target_get(target, uint64_t, vector + found->tls_module * ENTRY_SIZE);
    return block && block != UINT64_MAX ? (struct range){block, block + found->tls_size} : (struct range){0};
}

/* The splicer forgets functions by the generations of one walker's table. Where that is the host's, ours must
 * not advance them, and describes its functions anew sooner than they could be forgotten. */
static void keep_out_of_generations(struct interpreters *interpreters, struct walk_report *report)
{
    uint64_t now = monotonic_now();
    report->generation = 0;
    if (now > interpreters->names_since + 2 * SECOND) {
        walk_names_forget(interpreters->names);
        interpreters->names_since = now;
    }
}

size_t interpreters_walk(struct interpreters *interpreters, struct walked_thread *thread,
                         const uint64_t *registers, struct range stack, uint8_t *out)
{
    static struct block_cache cache;
    size_t used = 0;
    if (interpreters->count)
        block_cache_begin(&cache, interpreters->target, &thread->usual);
    for (size_t i = 0; thread->self && i < interpreters->count; i++) {
        const struct found_interpreter *found = &interpreters->found[i];
        struct walk walk = {.target = &cache.target,
                            .state = found->state,
                            .registers = registers,
                            .stack = stack,
                            .thread = thread->self,
                            .tls = find_tls(&cache.target, thread->self, found),
                            .memo = thread->memos[i],
                            .names = interpreters->names};
        size_t size =
            walk_run(&walk, found->walker->walk, &found->runtime, out + used, SAMPLE_WALK_SIZE - used);
        if (size && interpreters->is_beside_host)
            keep_out_of_generations(interpreters, (struct walk_report *)(out + used));
        used += size;
    }
    return used;
}

void interpreters_drop_walk(struct interpreters *interpreters)
{
    if (interpreters->names)
        walk_names_forget(interpreters->names);
}
