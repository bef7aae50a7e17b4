/* What each unit test program provides to the shared main(). */
#pragma once

#include <check.h>
#include <stdint.h>

/* Adds the file's tests to `tests`. */
void unit_tests(TCase *tests);

/* A seeded generator for property tests (xorshift64*). `state` must not start at 0. */
static inline uint64_t unit_random(uint64_t *state)
{
    *state ^= *state >> 12;
    *state ^= *state << 25;
    *state ^= *state >> 27;
    return (*state * 0x2545f4914f6cdd1dULL) >> 16;
}
