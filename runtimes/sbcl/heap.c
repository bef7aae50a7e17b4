/* Reads symbols, strings, lists and structures, and prints names. */
#include "runtimes/sbcl/heap.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    WIDETAG_COUNT = 64, /* a widetag is 4 times its place in widetag_names, plus 1 */
    VECTOR_DATA = 2 * LISP_WORD,
    SYMBOL_NAME_WORD = 5,
    POINTER_BITS = 48,
    INSTANCE_LENGTH_SHIFT = 10,
    INSTANCE_LENGTH_MASK = 0x3fff,
    LONGEST_STRING = 1024,
    LONGEST_NAME = 1024,
    DEEPEST_NAME = 8,
};

bool lisp_learn_widetags(struct lisp_heap *heap, uint64_t names)
{
    static const char *const wanted[LISP_TYPES] = {"symbol",     "codeblob",        "simplefun",
                                                   "simple-vec", "simple-base-str", "simple-char-str"};
    uint64_t table[WIDETAG_COUNT];
    if (!target_read_all(heap->target, names, table, sizeof table))
        return false;
    for (size_t i = 0; i < WIDETAG_COUNT; i++) {
        char name[sizeof "simple-base-str" + 1] = "";
        target_read(heap->target, table[i], name, sizeof name - 1);
        for (size_t type = 0; type < LISP_TYPES; type++)
            if (strcmp(name, wanted[type]) == 0)
                heap->widetags[type] = 4 * i + 1;
    }
    return !memchr(heap->widetags, 0, sizeof heap->widetags);
}

uint64_t lisp_word(const struct lisp_heap *heap, uint64_t pointer, size_t index)
{
    return target_get(heap->target, uint64_t, align_down(pointer, LISP_ALIGNMENT) + index * LISP_WORD);
}

bool lisp_is(const struct lisp_heap *heap, uint64_t object, enum lisp_type type)
{
    return (object & LOWTAG_MASK) == OTHER_POINTER_LOWTAG &&
           (uint8_t)lisp_word(heap, object, 0) == heap->widetags[type];
}

/* The layout is in the upper half of the header, or else in the first slot. */
static size_t first_slot(uint64_t header)
{
    return header >> 32 ? 1 : 2;
}

static size_t slot_count(uint64_t header)
{
    size_t words = 1 + (header >> INSTANCE_LENGTH_SHIFT & INSTANCE_LENGTH_MASK);
    return words - MIN(words, first_slot(header));
}

static uint64_t instance_header(const struct lisp_heap *heap, uint64_t instance)
{
    return (instance & LOWTAG_MASK) == INSTANCE_LOWTAG ? lisp_word(heap, instance, 0) : 0;
}

size_t lisp_slot_count(const struct lisp_heap *heap, uint64_t instance)
{
    return slot_count(instance_header(heap, instance));
}

uint64_t lisp_slot(const struct lisp_heap *heap, uint64_t instance, size_t index)
{
    uint64_t header = instance_header(heap, instance);
    return index < slot_count(header) ? lisp_word(heap, instance, first_slot(header) + index) : 0;
}

static int put_utf8(struct bytes *out, uint32_t character)
{
    size_t more = (character > 0x7f) + (character > 0x7ff) + (character > 0xffff);
    uint8_t bytes[4] = {more ? 0xff80 >> more | character >> 6 * more : character};
    for (size_t i = 1; i <= more; i++)
        bytes[i] = 0x80 | (character >> 6 * (more - i) & 0x3f);
    return vec_append(out, bytes, 1 + more);
}

bool lisp_put_string(const struct lisp_heap *heap, uint64_t string, struct bytes *out)
{
    bool is_base = lisp_is(heap, string, LISP_BASE_STRING);
    if (!is_base && !lisp_is(heap, string, LISP_CHARACTER_STRING))
        return false;
    union {
        uint8_t narrow[LONGEST_STRING];
        uint32_t wide[LONGEST_STRING];
    } text;
    size_t length = MIN((uint64_t)lisp_fixnum(lisp_word(heap, string, 1)), LONGEST_STRING);
    if (!target_read_all(heap->target, align_down(string, LISP_ALIGNMENT) + VECTOR_DATA, &text,
                         length * (is_base ? sizeof *text.narrow : sizeof *text.wide)))
        return false;
    for (size_t i = 0; i < length; i++)
        if (put_utf8(out, is_base ? text.narrow[i] : text.wide[i]))
            return false;
    return true;
}

static bool put_package_name(const struct lisp_heap *heap, uint64_t symbol, struct bytes *out)
{
    uint16_t id = heap->has_package_in_name ? lisp_word(heap, symbol, SYMBOL_NAME_WORD) >> POINTER_BITS
                                            : lisp_word(heap, symbol, 0) >> 8;
    uint64_t all = target_get(heap->target, uint64_t, heap->packages);
    return id && lisp_is(heap, all, LISP_SIMPLE_VECTOR) && id < lisp_fixnum(lisp_word(heap, all, 1)) &&
           lisp_put_string(heap, lisp_slot(heap, lisp_word(heap, all, 2 + id), 0), out);
}

static bool starts_with(const struct bytes *text, const char *prefix)
{
    return text->count >= strlen(prefix) && memcmp(text->items, prefix, strlen(prefix)) == 0;
}

static bool equals(const struct bytes *text, const char *other)
{
    return text->count == strlen(other) && starts_with(text, other);
}

bool lisp_learn_packages(struct lisp_heap *heap, uint64_t symbol)
{
    heap->has_package_in_name = lisp_word(heap, symbol, SYMBOL_NAME_WORD) >> POINTER_BITS;
    struct bytes name = {0};
    bool is_own = put_package_name(heap, symbol, &name) && starts_with(&name, "SB-");
    vec_free(&name);
    return is_own;
}

static bool put_symbol(const struct lisp_heap *heap, uint64_t symbol, struct bytes *out)
{
    size_t start = out->count;
    struct bytes package = {0};
    int error = 0;
    if (!put_package_name(heap, symbol, &package))
        error = bytes_printf(out, "#:");
    else if (equals(&package, "KEYWORD"))
        error = bytes_printf(out, ":");
    else if (!equals(&package, "COMMON-LISP") && !equals(&package, "COMMON-LISP-USER"))
        error = bytes_printf(out, "%.*s::", (int)package.count, (const char *)package.items);
    vec_free(&package);
    uint64_t name = lisp_word(heap, symbol, SYMBOL_NAME_WORD) & ((UINT64_C(1) << POINTER_BITS) - 1);
    if (error || !lisp_put_string(heap, name, out))
        return false;
    for (size_t i = start; i < out->count; i++)
        out->items[i] = isascii(out->items[i]) ? tolower(out->items[i]) : out->items[i];
    return true;
}

/* NIL is the one list that is its own first element and its own rest. */
static bool is_nil(const struct lisp_heap *heap, uint64_t list)
{
    return lisp_word(heap, list, 0) == list && lisp_word(heap, list, 1) == list;
}

/* NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it */
static bool put_object(const struct lisp_heap *heap, uint64_t object, unsigned depth, struct bytes *out)
{
    if (lisp_is(heap, object, LISP_SYMBOL))
        return put_symbol(heap, object, out);
    if (depth && lisp_is_fixnum(object))
        return !bytes_printf(out, "%" PRId64, lisp_fixnum(object));
    if (lisp_is(heap, object, LISP_BASE_STRING) || lisp_is(heap, object, LISP_CHARACTER_STRING))
        return !bytes_printf(out, "\"") && lisp_put_string(heap, object, out) && !bytes_printf(out, "\"");
    /* A method's name may hold any object, such as the one that it is specialised on. */
    if (!lisp_is_list(object) || depth == DEEPEST_NAME)
        return depth && !bytes_printf(out, "#");
    if (is_nil(heap, object))
        return depth && !bytes_printf(out, "()");
    for (const char *gap = "("; lisp_is_list(object) && !is_nil(heap, object); gap = " ") {
        if (out->count > LONGEST_NAME || bytes_printf(out, "%s", gap) ||
            !put_object(heap, lisp_word(heap, object, 0), depth + 1, out))
            return false;
        object = lisp_word(heap, object, 1);
    }
    return lisp_is_list(object) && !bytes_printf(out, ")");
}

bool lisp_put_name(const struct lisp_heap *heap, uint64_t name, struct bytes *out)
{
    return put_object(heap, name, 0, out);
}
