/* Ranges, stretches of code and small helpers that every folder uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h> /* now, so that no later header brings its MIN and MAX back */

/* Unlike the system's, these evaluate each argument once. They nest, but are no constant expressions. */
#undef MIN
#undef MAX
#define MIN(a, b) CHOOSE(a, <, b, __COUNTER__)
#define MAX(a, b) CHOOSE(a, >, b, __COUNTER__)
#define CHOOSE(a, order, b, id) CHOOSE_AS(a, order, b, id)
#define CHOOSE_AS(a, order, b, id)                                                                           \
    ({                                                                                                       \
        __typeof__(1 ? (a) : (b)) first_##id = (a), second_##id = (b);                                       \
        first_##id order second_##id ? first_##id : second_##id;                                             \
    })

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

/* A stamp or a duration is in nanoseconds; stamps are on CLOCK_MONOTONIC. */
#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)
#define NEVER UINT64_MAX

/* The addresses from `start` up to, but not including, `end`. */
struct range {
    uint64_t start, end;
};

/* A copy of `size` bytes that the host has at `address`. */
struct code {
    uint64_t address;
    const uint8_t *bytes;
    size_t size;
};

static inline uint64_t range_size(struct range range)
{
    return range.end - range.start;
}

static inline bool range_holds(struct range range, uint64_t address)
{
    return range.start <= address && address < range.end;
}

static inline bool range_overlaps(struct range a, struct range b)
{
    return a.start < b.end && b.start < a.end;
}

/* The common part of two ranges that overlap. */
static inline struct range range_clip(struct range a, struct range b)
{
    return (struct range){MAX(a.start, b.start), MIN(a.end, b.end)};
}

/* Makes `range`, which may be zeroed, reach over `more` too. */
static inline void range_widen(struct range *range, struct range more)
{
    *range = range->end ? (struct range){MIN(range->start, more.start), MAX(range->end, more.end)} : more;
}

static inline struct range code_range(struct code code)
{
    return (struct range){code.address, code.address + code.size};
}

/* `unit` is a power of two. */
static inline uint64_t align_down(uint64_t value, uint64_t unit)
{
    return value & ~(unit - 1);
}

static inline uint64_t align_up(uint64_t value, uint64_t unit)
{
    return align_down(value + unit - 1, unit);
}
