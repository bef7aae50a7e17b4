/* The layout is the one that SBCL's runtime/code.h describes. Each entry has a header that leads back to the
 * object and a pointer to itself, so data is not taken for code. */
#include "runtimes/sbcl/code_object.h"

#include "cursor.h"

enum {
    FIXED_WORDS = 4, /* the header, the size of the constants, then fixups and debug info in any order */
    ENTRY_COUNT_SHIFT = 5, /* in the trailer */
    ENTRY_HEADER_SIZE = 2 * LISP_WORD,
    BACK_POINTER_MASK = 0xffffff,
    SLOTS_PER_ENTRY = 4, /* the name first; among the constants, or since 2.5 at the end of the debug info */
    OWN_DEBUG_SLOTS = 5, /* at least; the name, then the source */
    LARGEST_CODE = 1 << 20,
    SEARCH_STEP = 4096,
    MOST_ROUTINE_WORDS = 4096,
};

#define code_get(code, type, offset)                                                                         \
    ({                                                                                                       \
        struct cursor whole_ = {.at = (code)->bytes, .left = range_size((code)->range)};                     \
        struct cursor field_ = cursor_slice(whole_, offset, sizeof(type));                                   \
        cursor_get(&field_, type);                                                                           \
    })

uint64_t lisp_code_size(const struct lisp_heap *heap, uint64_t header)
{
    uint64_t size = (header >> 32) * LISP_WORD;
    return (uint8_t)header == heap->widetags[LISP_CODE] && size % LISP_ALIGNMENT == 0 ? size : 0;
}

/* The size of the object that starts with these two words, or 0 if they are no code object's. */
static uint64_t plausible_size(const struct lisp_heap *heap, const uint64_t words[2])
{
    uint64_t size = lisp_code_size(heap, words[0]), boxed = (uint32_t)words[1];
    bool fits = size <= LARGEST_CODE && boxed % LISP_WORD == 0 &&
                boxed >= (uint64_t)FIXED_WORDS * LISP_WORD && boxed < size;
    return fits ? size : 0;
}

/* The routines are in a hash table from each name to (first-byte last-byte . index). */
static bool read_routines(const struct lisp_heap *heap, uint64_t table, struct lisp_code *code)
{
    for (size_t slot = 0; !code->entries.count && slot < lisp_slot_count(heap, table); slot++) {
        uint64_t pairs = lisp_slot(heap, table, slot);
        int64_t length =
            lisp_is(heap, pairs, LISP_SIMPLE_VECTOR) ? lisp_fixnum(lisp_word(heap, pairs, 1)) : 0;
        for (int64_t i = 0; i + 1 < MIN(length, MOST_ROUTINE_WORDS); i += 2) {
            uint64_t name = lisp_word(heap, pairs, 2 + i), span = lisp_word(heap, pairs, 3 + i);
            if (!lisp_is_list(span) || !lisp_is(heap, name, LISP_SYMBOL))
                continue;
            struct range range = {code->text.start + lisp_fixnum(lisp_word(heap, span, 0)),
                                  code->text.start +
                                      lisp_fixnum(lisp_word(heap, lisp_word(heap, span, 1), 0)) + 1};
            if (vec_push(&code->entries, (struct lisp_entry){range, name}))
                return false;
        }
    }
    return code->is_assembly = code->entries.count;
}

static bool read_entries(const struct lisp_heap *heap, uint64_t debug_info, size_t count,
                         struct lisp_code *code)
{
    uint64_t table = range_size(code->range) - sizeof(uint32_t), text = code->text.start - code->range.start;
    size_t slots = lisp_slot_count(heap, debug_info), all = count * SLOTS_PER_ENTRY;
    for (size_t i = 0; i < count; i++) {
        uint64_t at = text + code_get(code, uint32_t, table - (i + 1) * sizeof(uint32_t));
        uint64_t header = code_get(code, uint64_t, at), start = code->range.start + at + ENTRY_HEADER_SIZE;
        if ((uint8_t)header != heap->widetags[LISP_SIMPLE_FUN] ||
            (header >> 8 & BACK_POINTER_MASK) * LISP_WORD != at ||
            code_get(code, uint64_t, at + LISP_WORD) != start)
            return false;
        uint64_t name = slots >= OWN_DEBUG_SLOTS + all
                            ? lisp_slot(heap, debug_info, slots - all + i * SLOTS_PER_ENTRY)
                            : code_get(code, uint64_t, (FIXED_WORDS + i * SLOTS_PER_ENTRY) * LISP_WORD);
        if (i)
            code->entries.items[i - 1].range.end = start;
        if (vec_push(&code->entries, (struct lisp_entry){{start, code->text.end}, name}))
            return false;
    }
    code->file = lisp_slot(heap, lisp_slot(heap, debug_info, 1), 0);
    return true;
}

/* It is a structure, or a list that starts with one. */
static uint64_t find_debug_info(const struct lisp_heap *heap, const struct lisp_code *code)
{
    for (uint64_t index = FIXED_WORDS; index-- > 2;) {
        uint64_t word = code_get(code, uint64_t, index * LISP_WORD);
        if (lisp_is_list(word))
            word = lisp_word(heap, word, 0);
        if ((word & LOWTAG_MASK) == INSTANCE_LOWTAG)
            return word;
    }
    return 0;
}

static bool parse(const struct lisp_heap *heap, struct lisp_code *code)
{
    uint64_t size = range_size(code->range), trailer = code_get(code, uint16_t, size - sizeof(uint16_t));
    size_t count = trailer ? code_get(code, uint16_t, size - sizeof(uint32_t)) >> ENTRY_COUNT_SHIFT : 0;
    code->text =
        (struct range){code->range.start + code_get(code, uint32_t, LISP_WORD), code->range.end - trailer};
    uint64_t debug_info = find_debug_info(heap, code);
    if (trailer >= size || code->text.start >= code->text.end)
        return false;
    return count ? read_entries(heap, debug_info, count, code) : read_routines(heap, debug_info, code);
}

bool lisp_code_read(const struct lisp_heap *heap, uint64_t address, struct lisp_code *code)
{
    uint64_t words[2];
    uint64_t size =
        target_read_all(heap->target, address, words, sizeof words) ? plausible_size(heap, words) : 0;
    *code = (struct lisp_code){{address, address + size}, .bytes = size ? mem_alloc(size) : NULL};
    if (code->bytes && target_read_all(heap->target, address, code->bytes, size) && parse(heap, code))
        return true;
    lisp_code_free(code);
    return false;
}

bool lisp_code_find(const struct lisp_heap *heap, uint64_t address, struct lisp_code *code)
{
    return lisp_code_find_within(heap, address, LARGEST_CODE, code);
}

bool lisp_code_find_within(const struct lisp_heap *heap, uint64_t address, size_t reach,
                           struct lisp_code *code)
{
    uint64_t words[SEARCH_STEP / LISP_WORD];
    *code = (struct lisp_code){0};
    for (uint64_t page = align_down(address, SEARCH_STEP); address - page < reach; page -= SEARCH_STEP) {
        if (!target_read_all(heap->target, page, words, sizeof words))
            return false;
        for (uint64_t at = MIN(align_down(address, LISP_ALIGNMENT), page + SEARCH_STEP); at > page;) {
            at -= LISP_ALIGNMENT;
            if (!plausible_size(heap, &words[(at - page) / LISP_WORD]) || !lisp_code_read(heap, at, code))
                continue;
            if (range_holds(code->text, address))
                return true;
            lisp_code_free(code);
            return false;
        }
    }
    return false;
}

void lisp_code_free(struct lisp_code *code)
{
    mem_free(code->bytes);
    vec_free(&code->entries);
    *code = (struct lisp_code){0};
}

bool lisp_heap_learn(struct lisp_heap *heap, uint64_t widetag_names, uint64_t asm_routines_start)
{
    struct lisp_code routines;
    if (!lisp_learn_widetags(heap, widetag_names) ||
        !lisp_code_read(heap, target_get(heap->target, uint64_t, asm_routines_start), &routines))
        return false;
    bool has_packages = false;
    vec_each (routine, &routines.entries)
        has_packages = has_packages || (routines.is_assembly && lisp_learn_packages(heap, routine->name));
    lisp_code_free(&routines);
    return has_packages;
}
