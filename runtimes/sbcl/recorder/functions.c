/* A code object is named when it is first found, and looked for again once samples are newer than that. */
#include "runtimes/sbcl/recorder/functions.h"

#include "os/sys.h"
#include "runtimes/sbcl/recorder/calls.h"

/* How the files of SBCL itself are named. */
#define OWN_FILES "SYS:"

static void free_known(struct named_code *known)
{
    lisp_code_free(&known->code);
    mem_free(known->functions);
    mem_free(known->owners);
    mem_free(known);
}

void lisp_functions_free(struct lisp_functions *functions)
{
    rangemap_each (entry, &functions->present, ALL_ADDRESSES)
        free_known(entry->pointer);
    rangemap_each (entry, &functions->former, ALL_ADDRESSES)
        free_known(entry->pointer);
    rangemap_free(&functions->present);
    rangemap_free(&functions->former);
    hashmap_free(&functions->absent);
    hashmap_free(&functions->own);
}

/* Marks what the entry reaches without a call, and no earlier one does. The rest of an object is local
 * functions that are only called, and stretches that only tables and non-local exits lead to. */
static void mark_reach(struct decoder *decoder, struct named_code *known, size_t entry)
{
    struct code text = lisp_code_text(&known->code);
    struct text_offsets VEC(uint64_t) waiting = {0};
    vec_push(&waiting, known->code.entries.items[entry].range.start - text.address);
    while (waiting.count) {
        for (uint64_t at = waiting.items[--waiting.count]; at < text.size && !known->owners[at];) {
            struct insn insn = decoder_next(decoder, text, at);
            for (uint64_t end = MIN(at + insn.size, text.size); at < end; at++)
                known->owners[at] = 1 + entry;
            if (insn.flow == FLOW_BRANCH || insn.flow == FLOW_JUMP)
                vec_push(&waiting, insn.target - text.address);
            /* A trap that is branched over is followed by bytes for its handler. */
            if (insn.flow != FLOW_NEXT && insn.flow != FLOW_BRANCH && !insn_is_call(insn))
                break;
        }
    }
    vec_free(&waiting);
}

/* The definition around a function with a name like (FLET F :IN G). For any other, the name itself. */
static uint64_t enclosing_name(const struct lisp_heap *heap, uint64_t name)
{
    enum { KEYWORD_PLACE = 2 };
    uint64_t rest = name;
    for (int i = 0; i < KEYWORD_PLACE && lisp_is_list(rest); i++)
        rest = lisp_word(heap, rest, 1);
    struct bytes word = {0};
    bool is_inner = lisp_is_list(rest) && lisp_put_name(heap, lisp_word(heap, rest, 0), &word) &&
                    word.count == strlen(":in") && memcmp(word.items, ":in", word.count) == 0;
    vec_free(&word);
    uint64_t outer = is_inner ? lisp_word(heap, lisp_word(heap, rest, 1), 0) : name;
    /* Outside any definition it is the name of the file. */
    return lisp_is(heap, outer, LISP_SYMBOL) || lisp_is_list(outer) ? outer : name;
}

static uint32_t number_function(struct lisp_functions *functions, const struct lisp_code *code, uint64_t name)
{
    struct bytes text = {0}, file = {0};
    uint32_t number = FUNCTION_BY_ADDRESS;
    if (lisp_put_name(&functions->heap, name, &text) && !vec_push(&text, 0)) {
        struct source_function function = {(const char *)text.items, .language = "Common Lisp"};
        if (lisp_put_string(&functions->heap, code->file, &file) && !vec_push(&file, 0))
            function.file = (const char *)file.items;
        number = process_function(functions->process, &function);
        if (code->is_assembly || (function.file && strncmp(function.file, OWN_FILES, strlen(OWN_FILES)) == 0))
            hashmap_add(&functions->own, number);
    }
    vec_free(&text);
    vec_free(&file);
    return number;
}

/* Takes over `code`. */
static struct named_code *name_code(struct lisp_functions *functions, struct lisp_code *code)
{
    size_t count = code->entries.count;
    bool is_shared = count > 1 && !code->is_assembly;
    struct named_code *known = mem_alloc(sizeof *known);
    if (!known) {
        lisp_code_free(code);
        return NULL;
    }
    *known = (struct named_code){
        *code, .functions = mem_zalloc(2 * count * sizeof *known->functions),
        .owners = is_shared ? mem_zalloc(range_size(code->text) * sizeof *known->owners) : NULL};
    if (!known->functions || (is_shared && !known->owners)) {
        free_known(known);
        return NULL;
    }
    for (size_t i = 0; i < count; i++) {
        uint64_t name = code->entries.items[i].name,
                 outer = is_shared ? enclosing_name(&functions->heap, name) : name;
        known->functions[2 * i] = number_function(functions, code, name);
        known->functions[2 * i + 1] =
            outer == name ? known->functions[2 * i] : number_function(functions, code, outer);
        if (is_shared)
            mark_reach(functions->decoder, known, i);
    }
    return known;
}

uint32_t named_code_function(const struct named_code *known, uint64_t address)
{
    size_t owner = known->owners ? known->owners[address - known->code.text.start] : 0;
    if (owner)
        return known->functions[2 * (owner - 1)];
    for (size_t i = 0; i < known->code.entries.count; i++)
        if (range_holds(known->code.entries.items[i].range, address))
            return known->functions[2 * i + 1];
    return FUNCTION_BY_ADDRESS;
}

/* By its serial number. */
static bool is_in_place(const struct lisp_heap *heap, const struct lisp_code *code)
{
    uint64_t word;
    return target_read_all(heap->target, code->text.start, &word, sizeof word) &&
           memcmp(&word, lisp_code_text(code).bytes, sizeof word) == 0 &&
           (uint8_t)lisp_word(heap, code->range.start, 0) == heap->widetags[LISP_CODE];
}

static int32_t count_collections(const struct lisp_functions *functions)
{
    return target_get(functions->heap.target, int32_t, functions->collection_counter);
}

static void advance(struct lisp_functions *functions, uint64_t stamp)
{
    if (stamp < functions->latest.stamp)
        return;
    functions->before = functions->latest;
    functions->latest.collections = count_collections(functions);
    functions->latest.stamp = sys_now();
    /* SBCL collects once as it starts, before there is any code that could be freed. */
    if (!functions->before.stamp)
        functions->before.collections = MIN(functions->latest.collections, 1);
}

static struct named_code *known_at(const struct rangemap *map, uint64_t address)
{
    const struct range_entry *entry = rangemap_at(map, address);
    return entry ? entry->pointer : NULL;
}

static struct named_code *take_overlap(struct rangemap *map, struct range range)
{
    const struct range_entry *entry = rangemap_overlap(map, range);
    struct named_code *known = entry ? entry->pointer : NULL;
    if (known)
        rangemap_remove(map, known->code.text.start);
    return known;
}

static void add_known(struct rangemap *map, struct named_code *known)
{
    if (rangemap_insert(map, (struct range_entry){known->code.text, {known}}))
        free_known(known);
}

static void retire(struct lisp_functions *functions, struct range range, uint64_t now)
{
    for (struct named_code *gone; (gone = take_overlap(&functions->present, range));) {
        for (struct named_code *older; (older = take_overlap(&functions->former, gone->code.text));)
            free_known(older);
        gone->gone = now;
        gone->collections = count_collections(functions);
        add_known(&functions->former, gone);
    }
}

/* Makes `present` tell what is at `address` now. */
static void refresh(struct lisp_functions *functions, uint64_t address, uint64_t now)
{
    struct named_code *known = known_at(&functions->present, address);
    if (known && is_in_place(&functions->heap, &known->code)) {
        known->seen.end = now;
        return;
    }
    struct lisp_code code;
    bool found = lisp_code_find(&functions->heap, address, &code);
    retire(functions, found ? code.text : (struct range){address, address + 1}, now);
    known = found ? name_code(functions, &code) : NULL;
    if (!known) {
        hashmap_put(&functions->absent, (struct hashmap_entry){address, .number = now});
        return;
    }
    known->seen = (struct range){now, now};
    known->collections = count_collections(functions);
    uint32_t serial = lisp_code_serial(&known->code);
    known->is_old = serial <= functions->before.serial || hashmap_find(&functions->own, known->functions[0]);
    functions->latest.serial = MAX(functions->latest.serial, serial);
    add_known(&functions->present, known);
}

const struct named_code *lisp_functions_at(struct lisp_functions *functions, uint64_t address, uint64_t stamp)
{
    advance(functions, stamp);
    const struct named_code *present = known_at(&functions->present, address);
    if (present && range_holds(present->seen, stamp))
        return present;
    const struct hashmap_entry *absent = present ? NULL : hashmap_find(&functions->absent, address);
    if (stamp >= (present ? present->seen.end : absent ? absent->number : 0)) {
        refresh(functions, address, MAX(sys_now(), stamp + 1));
        present = known_at(&functions->present, address);
    }
    const struct named_code *former = known_at(&functions->former, address);
    if (present && range_holds(present->seen, stamp))
        return present;
    if (former && range_holds(former->seen, stamp))
        return former;
    /* Only a collection frees or moves code. Two could have freed one object, and then its successor. */
    int32_t before = functions->before.collections;
    if (present && present->collections == before)
        return present;
    if (former && stamp < former->gone && former->collections != before)
        return !present && former->collections == before + 1 ? former : NULL;
    return present && present->is_old ? present : NULL;
}

/* Any word on a stack may be asked about, and a search of the heap is dear. */
const struct named_code *lisp_functions_returned_to(struct lisp_functions *functions, uint64_t address,
                                                    uint64_t stamp)
{
    uint8_t before[LONGEST_CALL];
    if (!known_at(&functions->present, address) && !known_at(&functions->former, address) &&
        !(target_read_all(functions->heap.target, address - sizeof before, before, sizeof before) &&
          ends_with_call(before)))
        return NULL;
    const struct named_code *known = lisp_functions_at(functions, address - 1, stamp);
    return known && ends_with_call(known->code.bytes + (address - sizeof before - known->code.range.start))
               ? known
               : NULL;
}
