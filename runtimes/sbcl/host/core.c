/* Names Lisp functions for perf. Those of SBCL's core are megabytes of code that never moves, and reading
 * their names takes a fraction of the time that scanning them does. Later ones are looked up when the scanner
 * finds them, also after a collection has moved them. The recorder reads the heap by itself, and needs none
 * of this. */
#include "runtimes/host.h"

#include "hashmap.h"
#include "os/loaded.h"
#include "os/log.h"
#include "runtimes/sbcl/code_object.h"

/* In a code object's header. Those of the core have one of their own, which is never collected. */
enum { GENERATION_SHIFT = 24, GENERATION_MASK = 0x0f, CORE_GENERATION = 6 };
enum { SMALLEST_HEAP_PAGE = 16 << 10 };

/* The names in SBCL's own core are spread over 1400 pages. */
enum { CACHED_PAGE = 4096, MOST_CACHED_PAGES = 2048 };

/* An object's first function follows its constants, which seldom fill a page. Data that looks like code costs
 * a whole search. */
enum { LONGEST_SEARCH = 12 << 10, MISTAKEN_FOR_CODE = 256 };

struct core_reader {
    struct target cached; /* a name takes dozens of small reads */
    struct target *target;
    struct range text;
    struct hashmap pages;  /* by address, to a copy */
    uint64_t text_address; /* the code is read in order, so one page of it is enough */
    uint8_t text_page[CACHED_PAGE];
    struct lisp_heap heap;
    struct symbol_sink sink;
};

/* For the engine only. It has no target until its layout is verified. */
static struct lisp_heap learned_heap;

static void drop_pages(struct core_reader *reader)
{
    hashmap_each (entry, &reader->pages)
        mem_free(entry->pointer);
    hashmap_free(&reader->pages);
}

/* What a name is made of does not change, so a copy stays good. Returns NULL if there is none to be had. */
static const uint8_t *page_at(struct core_reader *reader, uint64_t address)
{
    if (range_holds(reader->text, address)) {
        if (reader->text_address != address)
            reader->text_address =
                target_read_all(reader->target, address, reader->text_page, CACHED_PAGE) ? address : 0;
        return reader->text_address ? reader->text_page : NULL;
    }
    uint8_t *page = hashmap_pointer(&reader->pages, address);
    if (page)
        return page;
    if (reader->pages.count == MOST_CACHED_PAGES)
        drop_pages(reader);
    page = mem_alloc(CACHED_PAGE);
    if (page && target_read_all(reader->target, address, page, CACHED_PAGE) &&
        !hashmap_put(&reader->pages, (struct hashmap_entry){address, {page}}))
        return page;
    mem_free(page);
    return NULL;
}

static size_t read_cached(struct target *cached, uint64_t address, void *out, size_t size)
{
    size_t done = 0;
    for (size_t part; done < size; done += part, address += part) {
        const uint8_t *page = page_at((struct core_reader *)cached, align_down(address, CACHED_PAGE));
        if (!page)
            break;
        part = MIN(size - done, CACHED_PAGE - address % CACHED_PAGE);
        memcpy((char *)out + done, page + address % CACHED_PAGE, part);
    }
    return done;
}

static bool report(const struct lisp_heap *heap, const struct lisp_code *code, struct lisp_entry entry,
                   struct symbol_sink sink)
{
    struct bytes name = {0};
    bool is_named = entry.range.start < entry.range.end && entry.range.start >= code->text.start &&
                    entry.range.end <= code->text.end && lisp_put_name(heap, entry.name, &name) &&
                    !vec_push(&name, 0);
    if (is_named)
        sink.take(sink.context, &(struct reported_symbol){
                                    entry.range, (const char *)name.items,
                                    .code = code->bytes + (entry.range.start - code->range.start),
                                    .frame = code->is_assembly ? REPORTED_ANY_FRAME : REPORTED_FRAME_POINTER,
                                    .is_fixed = heap != &learned_heap});
    vec_free(&name);
    return is_named;
}

/* An object's further entries and its local functions lie among each other, so all go by the first's name.
 * Returns whether all its code has one. Frees it. */
static bool report_object(const struct lisp_heap *heap, struct lisp_code *code, struct symbol_sink sink)
{
    bool is_named = true;
    if (code->is_assembly) {
        vec_each (routine, &code->entries)
            is_named &= report(heap, code, *routine, sink);
    } else {
        struct lisp_entry whole = code->entries.items[0];
        whole.range.end = code->text.end;
        is_named = report(heap, code, whole, sink);
    }
    lisp_code_free(code);
    return is_named;
}

static void leave_unscanned(struct core_reader *reader, struct range range)
{
    if (range.start < range.end)
        reader->sink.take(reader->sink.context, &(struct reported_symbol){range, .is_scratch = true});
}

/* The objects lie back to back. Any that gets no name is left to the scanner, as is all behind the last. */
static void report_objects(struct core_reader *reader)
{
    struct range named = {reader->text.start, reader->text.start};
    while (named.end < reader->text.end) {
        uint64_t address = named.end, header = lisp_word(&reader->heap, address, 0);
        uint64_t size = lisp_code_size(&reader->heap, header);
        if (!size || (header >> GENERATION_SHIFT & GENERATION_MASK) != CORE_GENERATION)
            break;
        struct lisp_code code;
        if (!lisp_code_read(&reader->heap, address, &code) ||
            !report_object(&reader->heap, &code, reader->sink)) {
            leave_unscanned(reader, named);
            named.start = address + size;
        }
        named.end = address + size;
    }
    leave_unscanned(reader, named);
}

/* The rest of the core is the start of the collected heap, where nothing is ever allocated again. Code has
 * pages of its own there, so if none starts with a code object, there is no code. */
static void pass_over_data(struct core_reader *reader, uint64_t heap_start)
{
    struct mapping core;
    if (target_refresh_mappings(reader->target) ||
        !target_find_mapping(reader->target, heap_start, 0, &core) || core.range.start != heap_start ||
        !core.inode)
        return;
    for (uint64_t page = core.range.start; page < core.range.end; page += SMALLEST_HEAP_PAGE)
        if (lisp_code_size(&reader->heap, target_get(reader->target, uint64_t, page)))
            return;
    leave_unscanned(reader, core.range);
}

static uint64_t variable_of(const struct loaded *runtime, const char *name)
{
    return target_get(runtime->target, uint64_t, loaded_lookup(runtime, name));
}

static bool list_core(struct target *target, struct symbol_sink sink)
{
    static const struct target_calls cached_calls = {.read = read_cached};
    struct loaded runtime = {.target = target};
    uint64_t widetag_names = loaded_next(&runtime) ? loaded_lookup(&runtime, "widetag_names") : 0;
    if (!widetag_names || !loaded_lookup(&runtime, "lisp_package_vector"))
        return true;
    /* Lisp sets this as it starts, once the core is loaded and relocated. */
    if (!variable_of(&runtime, "lisp_package_vector"))
        return false;
    struct core_reader *reader = mem_zalloc(sizeof *reader);
    if (!reader)
        return true;
    reader->cached.calls = &cached_calls;
    reader->target = target;
    reader->sink = sink;
    reader->text = (struct range){variable_of(&runtime, "TEXT_SPACE_START"),
                                  variable_of(&runtime, "text_space_highwatermark")};
    reader->heap =
        (struct lisp_heap){&reader->cached, .packages = loaded_lookup(&runtime, "lisp_package_vector")};
    if (lisp_heap_learn(&reader->heap, widetag_names, loaded_lookup(&runtime, "asm_routines_start"))) {
        learned_heap = reader->heap;
        learned_heap.target = target;
        report_objects(reader);
        pass_over_data(reader, variable_of(&runtime, "DYNAMIC_SPACE_START"));
    } else {
        log_debug("sbcl: the heap has a layout that we do not know, so the scanner names its code");
    }
    drop_pages(reader);
    mem_free(reader);
    return true;
}

/* The scanner may take the end of an object's constants for code, and several objects for one function. */
static void look_up(const struct code_question *question)
{
    struct range range;
    for (uint64_t at = 0; learned_heap.target && (range = unnamed_from(question, at)).end;) {
        struct lisp_code code;
        uint64_t inside = range.start + MIN(range_size(range) / 2, (uint64_t)MISTAKEN_FOR_CODE);
        bool is_found = lisp_code_find_within(&learned_heap, inside, LONGEST_SEARCH, &code);
        at = is_found ? code.range.end : range.end;
        if (is_found)
            report_object(&learned_heap, &code, question->sink);
    }
}

RUNTIME_HOST(sbcl, .list_image = list_core, .look_up = look_up);
