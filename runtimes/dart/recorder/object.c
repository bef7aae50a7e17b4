/* An object starts with a word of tags, which hold its class id, and its size if that is small. */
#include "runtimes/dart/recorder/object.h"

enum { OBJECT_ALIGNMENT = 16, SIZE_SHIFT = 8, SIZE_MASK = 0xf, LONGEST_STRING = 1024 };

bool dart_object_read(struct dart_heap *heap, uint64_t value, struct dart_object *object)
{
    /* Objects in the young generation lie 8 bytes further on. They move too soon to be read late. */
    if (value % OBJECT_ALIGNMENT != 1)
        return false;
    *object = (struct dart_object){.address = value - 1};
    object->count =
        target_read(heap->target, object->address, object->words, sizeof object->words) / sizeof(uint64_t);
    size_t units = object->words[0] >> SIZE_SHIFT & SIZE_MASK;
    if (units && heap->class_shift == 12)
        object->count = MIN(object->count, units * OBJECT_ALIGNMENT / sizeof(uint64_t));
    return object->count >= 2;
}

uint32_t dart_object_class(const struct dart_heap *heap, const struct dart_object *object)
{
    return (uint32_t)object->words[0] >> heap->class_shift;
}

bool dart_object_may_be(const struct dart_heap *heap, const struct dart_object *object, uint32_t class)
{
    return !heap->class_shift || dart_object_class(heap, object) == class;
}

static bool put_utf8(struct bytes *out, unsigned unit)
{
    if (unit < 0x80)
        return unit >= ' ' && !bytes_printf(out, "%c", unit);
    if (unit < 0x800)
        return !bytes_printf(out, "%c%c", 0xc0 | unit >> 6, 0x80 | (unit & 0x3f));
    return !bytes_printf(out, "%c%c%c", 0xe0 | unit >> 12, 0x80 | (unit >> 6 & 0x3f), 0x80 | (unit & 0x3f));
}

/* A string has Latin-1, or in the next class UTF-16. */
bool dart_object_read_string(struct dart_heap *heap, uint64_t value, struct bytes *out)
{
    struct dart_object string;
    if (!dart_object_read(heap, value, &string))
        return false;
    bool is_wide = heap->class_shift && dart_object_class(heap, &string) == heap->string_class + 1;
    uint64_t length = string.words[1] >> 1;
    uint8_t bytes[2 * LONGEST_STRING];
    if ((!is_wide && !dart_object_may_be(heap, &string, heap->string_class)) || string.words[1] & 1 ||
        !length || length > LONGEST_STRING ||
        !target_read_all(heap->target, string.address + 2 * sizeof(uint64_t), bytes, length << is_wide))
        return false;
    out->count = 0;
    for (size_t i = 0; i < length; i++)
        if (!put_utf8(out, is_wide ? bytes[2 * i] | bytes[2 * i + 1] << 8 : bytes[i]))
            return false;
    return true;
}
