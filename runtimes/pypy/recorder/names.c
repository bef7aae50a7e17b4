/* The library is stripped, so its two lists are found among its static variables, once for each build. */
#include "runtimes/pypy/recorder/names.h"

#include "cursor.h"

#include <elf.h>

#define FIRST_PAUSE (10 * MILLISECOND)

enum { MOST_SEARCHES = 10, READS_OF_AN_OBJECT = 3 };

/* Addresses are as in the file. */
struct pypy_build {
    struct code_layout layout;
    uint64_t map_head;
};

/* By the bytes of the library, which processes share. */
static struct hashmap builds;

static struct pypy_build *build_of(const struct mapped_file *library)
{
    struct hashmap_entry *entry = hashmap_add(&builds, (uintptr_t)mapped_file_bytes(library).bytes);
    if (entry && !entry->pointer)
        entry->pointer = mem_zalloc(sizeof(struct pypy_build));
    return entry ? entry->pointer : NULL;
}

/* The variables that the last writable segment starts with, or else those that start as 0. */
static struct range find_variables(const struct pypy_names *names, bool initialised)
{
    struct code file = mapped_file_bytes(names->library);
    struct cursor bytes = {.at = file.bytes, .left = file.size}, front = bytes;
    Elf64_Ehdr header = cursor_get(&front, Elf64_Ehdr);
    struct range range = {0};
    for (struct cursor all = cursor_slice(bytes, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
         all.left;) {
        Elf64_Phdr segment = cursor_get(&all, Elf64_Phdr);
        uint64_t start = names->library->bias + segment.p_vaddr, middle = start + segment.p_filesz;
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_W && segment.p_memsz <= 2 * file.size &&
            segment.p_filesz <= segment.p_memsz)
            range =
                initialised ? (struct range){start, middle} : (struct range){middle, start + segment.p_memsz};
    }
    range.start = align_down(range.start, sizeof(uint64_t));
    return range;
}

static struct code copy_zeroed_variables(const struct pypy_names *names)
{
    struct range range = find_variables(names, false);
    uint8_t *copy = mem_alloc(range_size(range));
    return (struct code){range.start, copy,
                         copy ? target_read(names->map.target, range.start, copy, range_size(range)) : 0};
}

static bool may_search(struct pypy_names *names, struct search_budget *budget, uint64_t stamp,
                       const char *loss)
{
    if (stamp < budget->next || budget->tries > MOST_SEARCHES)
        return false;
    budget->next = stamp + (FIRST_PAUSE << budget->tries);
    if (budget->tries++ == MOST_SEARCHES)
        process_warn(names->process, "cannot verify how this PyPy lays out its records, so %s", loss);
    return budget->tries <= MOST_SEARCHES;
}

bool pypy_names_are_ready(struct pypy_names *names, uint64_t stamp)
{
    if (names->objects.layout.list)
        return true;
    struct pypy_build *build = build_of(names->library);
    if (build && !build->layout.list &&
        may_search(names, &names->for_layout, stamp, "its stacks are native")) {
        struct code_layout layout;
        if (code_layout_learn(&layout, names->objects.target, find_variables(names, true))) {
            build->layout = layout;
            build->layout.list -= names->library->bias;
        }
    }
    if (!build || !build->layout.list)
        return false;
    names->objects.layout = build->layout;
    names->objects.layout.list += names->library->bias;
    return true;
}

size_t pypy_ids_at(struct pypy_names *names, uint64_t address, uint64_t stamp, uint64_t *ids, size_t room)
{
    struct pypy_build *build = names->map.head ? NULL : build_of(names->library);
    if (build && build->map_head) {
        names->map.head = build->map_head + names->library->bias;
    } else if (build &&
               may_search(names, &names->for_map, stamp, "compiled functions are missing from its stacks")) {
        struct code data = copy_zeroed_variables(names);
        if (code_map_find_head(&names->map, data, address))
            build->map_head = names->map.head - names->library->bias;
        mem_free((void *)data.bytes);
    }
    return names->map.head ? code_map_look_up(&names->map, address, stamp, ids, room) : 0;
}

uint32_t pypy_function(struct pypy_names *names, uint64_t id)
{
    const struct hashmap_entry *known = hashmap_find(&names->functions, id);
    if (known)
        return known->number;
    struct source_function function = {.name = "[freed code]", .language = "Python"};
    struct code_object object;
    for (int left = READS_OF_AN_OBJECT; left && !function.file; left--) {
        if (code_objects_read(&names->objects, id, &object))
            function = (struct source_function){
                object.name, object.file, "Python", object.first_line,
                .role = strstr(object.file, "/app_main.py") && *object.file == '<' ? ROLE_PLUMBING
                                                                                   : ROLE_PROGRAM};
    }
    uint32_t number = process_function(names->process, &function);
    hashmap_put(&names->functions, (struct hashmap_entry){id, .number = number});
    return number;
}

void pypy_names_open(struct pypy_names *names, struct recorded_process *process,
                     const struct mapped_file *library)
{
    struct target *target = process_target(process);
    *names = (struct pypy_names){process, library, .map.target = target, .objects.target = target};
}

void pypy_names_close(struct pypy_names *names)
{
    code_map_free(&names->map);
    code_objects_free(&names->objects);
    hashmap_free(&names->functions);
}
