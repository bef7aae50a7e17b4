/* The functions that a recording's writer has given numbers. A number never comes twice, so that functions
 * can be forgotten. A zeroed table is empty. */
#pragma once

#include "hashmap.h"
#include "vec.h"

struct numbered_function {
    uint64_t in_file; /* its number where it was last written, or 0 */
    uint64_t hash;
    uint32_t number, size;
    uint8_t event[];
};

struct function_numbers {
    struct hashmap by_number, by_hash;
    uint32_t last;
};

/* The number, from 1 on, of the function that this EVENT_FUNCTION defines. */
uint32_t function_numbers_add(struct function_numbers *table, const struct bytes *event);

/* Forgets all whose numbers are no keys of `kept`. */
void function_numbers_keep(struct function_numbers *table, const struct hashmap *kept);

void function_numbers_free(struct function_numbers *table);
