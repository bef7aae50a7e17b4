/* Names PyPy's loops and bridges for perf, as "parse orders.py:12": the function that each was compiled for,
 * and its first line. They come from the records that the recorder reads too. */
#include "os/buffered_read.h"
#include "os/loaded.h"
#include "runtimes/host.h"
#include "runtimes/pypy/code_map.h"
#include "runtimes/pypy/code_objects.h"

#include <elf.h>
#include <sys/auxv.h>

/* PyPy's first code is its stubs, which are in no record. A search for the layout that fails takes 15 ms. */
enum { MOST_MAP_SEARCHES = 64, MOST_LAYOUT_SEARCHES = 3 };
enum { MOST_SEGMENTS = 16, PLACES_TRIED = 3 };

/* For the engine only. */
static struct {
    bool has_looked;
    struct range initialised, zeroed; /* the library's static variables */
    bool is_permanent;
    struct target *target;
    struct read_buffer *buffer;
    unsigned map_searches, layout_searches;
    struct code_map map;
    struct code_objects objects;
} pypy;

/* Names take thousands of small reads, most of them of objects that are built into the
 * library. */
static size_t read_quickly(struct target *unused, uint64_t address, void *out, size_t size)
{
    (void)unused;
    if (!pypy.is_permanent || !range_holds(pypy.initialised, address) ||
        size > pypy.initialised.end - address)
        return buffered_read(pypy.buffer, pypy.target, address, out, size);
    memcpy(out, (const void *)address, size);
    return size;
}

static int refresh_mappings(struct target *unused)
{
    (void)unused;
    return target_refresh_mappings(pypy.target);
}

static bool find_mapping(struct target *unused, uint64_t address, int prot, struct mapping *mapping)
{
    (void)unused;
    return target_find_mapping(pypy.target, address, prot, mapping);
}

/* What comes before the loader in its list was loaded with the program, and is never unloaded. */
static void find_variables(struct target *target)
{
    struct loaded library = {.target = target};
    pypy.is_permanent = true;
    while (!pypy.zeroed.end && loaded_next(&library)) {
        pypy.is_permanent &= getauxval(AT_BASE) && library.bias != getauxval(AT_BASE);
        Elf64_Ehdr header;
        Elf64_Phdr segments[MOST_SEGMENTS];
        if (!loaded_lookup(&library, "pypy_main_startup") ||
            !target_read_all(target, library.bias, &header, sizeof header) ||
            header.e_phnum > MOST_SEGMENTS ||
            !target_read_all(target, library.bias + header.e_phoff, segments,
                             header.e_phnum * sizeof *segments))
            continue;
        for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++) {
            uint64_t start = library.bias + segment->p_vaddr;
            uint64_t middle = align_down(start + segment->p_filesz, sizeof start);
            if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
                continue;
            pypy.initialised = (struct range){align_down(start, sizeof start), middle};
            pypy.zeroed = (struct range){middle, start + segment->p_memsz};
        }
    }
}

static bool find_map(const struct code_question *question)
{
    uint8_t *copy = mem_alloc(range_size(pypy.zeroed));
    struct code data = {pypy.zeroed.start, copy,
                        copy ? target_read(question->target, pypy.zeroed.start, copy, range_size(pypy.zeroed))
                             : 0};
    struct range range = {0};
    for (int left = PLACES_TRIED; left && !pypy.map.head; left--) {
        const struct range_entry *entry = rangemap_before(question->unnamed, range.start ?: UINT64_MAX);
        if (!entry)
            break;
        range = entry->range;
        code_map_find_head(&pypy.map, data, range.start + range_size(range) / 2);
    }
    mem_free(copy);
    return pypy.map.head;
}

static bool is_ready(const struct code_question *question)
{
    static const struct target_calls calls = {
        .read = read_quickly, .refresh_mappings = refresh_mappings, .find_mapping = find_mapping};
    static struct target quick = {.calls = &calls};
    pypy.map.target = pypy.objects.target = &quick;
    if (!pypy.map.head && !(pypy.map_searches++ < MOST_MAP_SEARCHES && find_map(question)))
        return false;
    return pypy.objects.layout.list || (pypy.layout_searches++ < MOST_LAYOUT_SEARCHES &&
                                        code_layout_learn(&pypy.objects.layout, &quick, pypy.initialised));
}

static void report(const struct code_question *question, struct range trace, uint64_t id)
{
    struct code_object function;
    struct bytes name = {0};
    if (!id || !code_objects_read(&pypy.objects, id, &function))
        return;
    const char *slash = strrchr(function.file, '/');
    if (!bytes_printf(&name, function.first_line ? "%s %s:%u" : "%s %s", function.name,
                      slash ? slash + 1 : function.file, function.first_line))
        question->sink.take(question->sink.context,
                            &(struct reported_symbol){trace, .name = (const char *)name.items});
    vec_free(&name);
}

static void report_traces(const struct code_question *question)
{
    for (struct range range = {0}; (range = unnamed_from(question, range.end)).end;) {
        uint64_t id;
        for (struct range trace = {range.end, range.end};
             trace.start > range.start && code_map_trace_before(&pypy.map, trace.start, &trace, &id) &&
             trace.end > range.start;)
            report(question, trace, id);
    }
}

static void look_up(const struct code_question *question)
{
    if (!pypy.has_looked)
        find_variables(question->target);
    pypy.has_looked = true;
    pypy.target = question->target;
    pypy.buffer = pypy.zeroed.end ? mem_zalloc(sizeof *pypy.buffer) : NULL;
    if (pypy.buffer && is_ready(question))
        report_traces(question);
    mem_free(pypy.buffer);
}

/* The engine's heap may not have come along. */
static void forked(void)
{
    pypy.objects = (struct code_objects){.layout = pypy.objects.layout};
}

RUNTIME_HOST(pypy, .look_up = look_up, .forked = forked);
