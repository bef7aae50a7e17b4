/* The search reads each word many times over, and the process need not wait for it. */
#include "cli/learn/memory_copy.h"

#include "capture/learned/build_id.h"
#include "capture/learned/finder.h"
#include "cli/files.h"
#include "cli/terminal.h"

#include <sys/mman.h>

#define COPY_LIMIT (UINT64_C(4) << 30)

struct copying {
    struct memory_copy *copy;
    struct target *process;
    bool may_have_records;
};

/* An object, and how much of its code is resident. */
struct used_object {
    struct learned_object object;
    uint64_t inode, code;
};

struct code memory_copy_at(const struct memory_copy *copy, uint64_t address)
{
    size_t after = vec_first_from(&copy->runs, address + 1);
    struct code run = after ? copy->runs.items[after - 1].code : (struct code){0};
    if (!run.bytes || !range_holds(code_range(run), address))
        return (struct code){address, NULL, 0};
    return (struct code){address, run.bytes + (address - run.address), code_range(run).end - address};
}

static size_t read_copy(struct target *target, uint64_t address, void *out, size_t size)
{
    size_t done = 0;
    for (struct code code;
         done < size && (code = memory_copy_at((struct memory_copy *)target, address + done)).size;) {
        memcpy((char *)out + done, code.bytes, MIN(size - done, code.size));
        done += MIN(size - done, code.size);
    }
    return done;
}

static void copy_pages(void *context, struct range pages)
{
    struct copying *copying = context;
    if ((copying->copy->size += range_size(pages)) > COPY_LIMIT)
        return;
    uint8_t *bytes = must_have(malloc(range_size(pages)));
    size_t size = target_read(copying->process, pages.start, bytes, range_size(pages));
    if (size)
        must(vec_push(&copying->copy->runs,
                      (struct memory_run){{pages.start, bytes, size}, copying->may_have_records}));
    else
        free(bytes);
}

/* Every program runs much of these, and a learned file should outlast their updates. */
static bool is_common_library(const char *name)
{
    static const char *const starts[] = {"libc.",     "libc-",     "libm.",     "libm-",  "ld-",   "libgcc_s",
                                         "libstdc++", "libjitspy", "libcrypto", "libssl", "libicu"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (!strncmp(name, starts[i], strlen(starts[i])))
            return true;
    return false;
}

int memory_copy_take(struct memory_copy *copy, int pid)
{
    static const struct target_calls calls = {.read = read_copy};
    *copy = (struct memory_copy){.target.calls = &calls};
    struct copying copying = {copy, target_open_process(pid), false};
    if (!copying.process)
        return -errno;
    char *link = format_text("/proc/%d/exe", pid), *program_path = realpath(link, NULL);
    struct used_object program = {0}, library = {0}, last = {0};
    struct mapping mapping = {0};
    int error = target_refresh_mappings(copying.process);
    while (!error && target_find_mapping(copying.process, mapping.range.end, PROT_READ, &mapping)) {
        if (object_identify(copying.process, &mapping, &last.object))
            last = (struct used_object){last.object, mapping.inode, 0};
        uint64_t before = copy->size;
        copying.may_have_records = mapping_may_have_records(&mapping);
        copying.process->calls->resident(copying.process, mapping.range, copy_pages, &copying);
        error = copy->size > COPY_LIMIT ? -E2BIG : 0;
        if (!(mapping.prot & PROT_EXEC) || !last.inode || mapping.inode != last.inode)
            continue;
        last.code += copy->size - before;
        if (program_path && !strcmp(mapping.path, program_path))
            program = last;
        else if (last.code > library.code && !is_common_library(last.object.name))
            library = last;
    }
    if (program.code)
        copy->runtime.objects[copy->runtime.object_count++] = program.object;
    if (library.code > program.code)
        copy->runtime.objects[copy->runtime.object_count++] = library.object;
    free(program_path);
    free(link);
    target_close(copying.process);
    return error ?: copy->runtime.object_count ? 0 : -ESRCH;
}

static int compare_pointers(const void *left, const void *right)
{
    const struct pointer *a = left, *b = right;
    return compare_leading_u64(&a->value, &b->value) ?: compare_leading_u64(&a->holder, &b->holder);
}

void pointers_sort(struct pointers *pointers)
{
    if (pointers->count)
        qsort(pointers->items, pointers->count, sizeof *pointers->items, compare_pointers);
}

void memory_copy_index(struct memory_copy *copy)
{
    vec_each (run, &copy->runs) {
        uint64_t value;
        for (size_t at = 0; run->may_have_records && at + sizeof value <= run->code.size;
             at += sizeof value) {
            memcpy(&value, run->code.bytes + at, sizeof value);
            if (may_be_pointer(value) && memory_copy_at(copy, value).size)
                must(vec_push(&copy->pointers, (struct pointer){value, run->code.address + at}));
        }
    }
    pointers_sort(&copy->pointers);
}

void memory_copy_free(struct memory_copy *copy)
{
    vec_each (run, &copy->runs)
        free((void *)run->code.bytes);
    vec_free(&copy->runs);
    vec_free(&copy->pointers);
}
