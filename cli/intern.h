/* Interning for the command, which ends when memory is short. */
#pragma once

#include "cli/terminal.h"
#include "include/intern.h"

static inline uint32_t intern_add(struct intern *table, const void *key, size_t size)
{
    uint32_t id = intern_put(table, key, size);
    must(id == NO_ID ? -ENOMEM : 0);
    return id;
}

static inline uint32_t intern_text(struct intern *table, const char *text)
{
    return intern_add(table, text, strlen(text));
}

static inline uint32_t intern_pair(struct intern *table, uint32_t a, uint32_t b)
{
    return intern_add(table, (uint32_t[]){a, b}, 2 * sizeof a);
}
