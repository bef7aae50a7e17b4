/* The parts of vec.h that are not macros. */
#include "vec.h"

#include <stdarg.h>
#include <stdio.h>

void *vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t count = MAX(MAX(wanted, *capacity + *capacity / 2), 8), size;
    if (__builtin_mul_overflow(count, item_size, &size))
        return items;
    void *grown = mem_resize(items, size);
    if (!grown)
        return items;
    *capacity = count;
    return grown;
}

int bytes_printf(struct bytes *out, const char *format, ...)
{
    for (size_t room = 64;;) {
        if (vec_reserve(out, room))
            return -ENOMEM;
        room = out->capacity - out->count;
        va_list args;
        va_start(args, format);
        int length = vsnprintf((char *)out->items + out->count, room, format, args);
        va_end(args);
        if (length < 0)
            return -ENOMEM;
        if ((size_t)length < room) {
            out->count += length;
            return 0;
        }
        room = (size_t)length + 1;
    }
}
