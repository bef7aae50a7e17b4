/* Growable arrays. A zeroed one is empty:  struct ranges VEC(struct range);  struct ranges all = {0}; */
#pragma once

#include "basics.h"
#include "mem.h"

#include <errno.h>

#define VEC(type)                                                                                            \
    {                                                                                                        \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                                \
        size_t count, capacity;                                                                              \
    }

struct bytes VEC(uint8_t);
struct ranges VEC(struct range);

/* Returns `items` with room for `wanted` of them, or as it was, `capacity` too, when memory is short. */
void *vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

/* Makes room for `more` items behind the last. Gives 0 or -ENOMEM, as do vec_push and vec_append. */
#define vec_reserve(vec, more)                                                                               \
    ({                                                                                                       \
        size_t wanted_ = (vec)->count + (more);                                                              \
        if (wanted_ > (vec)->capacity)                                                                       \
            (vec)->items = vec_grow((vec)->items, &(vec)->capacity, wanted_, sizeof *(vec)->items);          \
        wanted_ > (vec)->capacity || (wanted_ && !(vec)->items) ? -ENOMEM : 0;                               \
    })

#define vec_push(vec, ...)                                                                                   \
    ({                                                                                                       \
        int pushed_ = vec_reserve(vec, 1);                                                                   \
        if (!pushed_)                                                                                        \
            (vec)->items[(vec)->count++] = (__VA_ARGS__);                                                    \
        pushed_;                                                                                             \
    })

#define vec_append(vec, source, amount)                                                                      \
    ({                                                                                                       \
        size_t amount_ = (amount);                                                                           \
        int appended_ = vec_reserve(vec, amount_);                                                           \
        if (!appended_ && amount_ && (vec)->items) {                                                         \
            memcpy((vec)->items + (vec)->count, (source), amount_ * sizeof *(vec)->items);                   \
            (vec)->count += amount_;                                                                         \
        }                                                                                                    \
        appended_;                                                                                           \
    })

#define vec_free(vec) (mem_free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is declared */
#define vec_each(item, vec)                                                                                  \
    for (__typeof__(*(vec)->items) *item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Appends formatted text, with a NUL behind it that `count` leaves out. Returns 0 or -ENOMEM. */
int bytes_printf(struct bytes *out, const char *format, ...) PRINTF_LIKE(2, 3);

/* As qsort, which may call the host's malloc. Not stable; O(n log n), and O(n) on sorted input. */
void sort_items(void *items, size_t count, size_t item_size, int (*compare)(const void *, const void *));

#define vec_sort(vec, compare) sort_items((vec)->items, (vec)->count, sizeof *(vec)->items, compare)

/* Orders items by the uint64_t they start with. */
int compare_leading_u64(const void *a, const void *b);

/* In a vector that is sorted by the uint64_t which its items start with: the index of the first whose number
 * is at least `key`. */
#define vec_first_from(vec, key) first_from((vec)->items, (vec)->count, sizeof *(vec)->items, key)
size_t first_from(const void *items, size_t count, size_t item_size, uint64_t key);
