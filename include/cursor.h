/* Reads a buffer from its front. A read past the end gives zeros and marks the cursor as failed. */
#pragma once

#include "basics.h"

#include <string.h>

struct cursor {
    const uint8_t *at;
    size_t left;
    bool failed;
};

/* Returns the next `size` bytes, or NULL. */
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t size)
{
    if (cursor->failed || size > cursor->left) {
        *cursor = (struct cursor){.failed = true};
        return NULL;
    }
    cursor->at += size;
    cursor->left -= size;
    return cursor->at - size;
}

static inline void cursor_copy(struct cursor *cursor, void *out, size_t size)
{
    const uint8_t *bytes = cursor_take(cursor, size);
    if (bytes)
        memcpy(out, bytes, size);
    else
        memset(out, 0, size);
}

#define cursor_get(cursor, type)                                                                             \
    ({                                                                                                       \
        type value_;                                                                                         \
        cursor_copy(cursor, &value_, sizeof value_);                                                         \
        value_;                                                                                              \
    })

/* An unsigned LEB128: seven bits to a byte, the lowest first. It also steps over a signed one. */
static inline uint64_t cursor_take_leb(struct cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0, byte = 0x80; byte & 0x80; shift += 7) {
        byte = cursor_get(cursor, uint8_t);
        value |= shift < 64 ? (uint64_t)(byte & 0x7f) << shift : 0;
    }
    return value;
}

/* The `size` bytes at `offset` from the cursor's place. */
static inline struct cursor cursor_slice(struct cursor cursor, uint64_t offset, uint64_t size)
{
    cursor_take(&cursor, offset);
    const uint8_t *start = cursor_take(&cursor, size);
    return start ? (struct cursor){.at = start, .left = size} : cursor;
}
