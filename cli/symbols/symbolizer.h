/* The one symbolizer: from an address in a process's space to a function. A hint goes before a runtime's
 * name, and that before the scanner's; a native symbol is never renamed. */
#pragma once

#include "cli/symbols/address_hints.h"
#include "cli/symbols/functions.h"
#include "cli/symbols/names.h"

struct code_position {
    struct routine *routine; /* or NULL */
    uint32_t offset;         /* in the routine */
    uint32_t function;
};

struct symbolizer {
    struct function_table functions;
    struct native_objects objects;
    struct generated generated;
    struct given_hints hints;
    struct address_hints address_hints;
    struct name_reader names;
    struct decoder *decoder; /* NULL if the recording's instruction set is not supported */
    struct remembered *cache;
    uint32_t unknown; /* the function of addresses where nothing is known to be */
};

/* Returns 0, or a negative errno after saying why. Either way, call symbolizer_close. */
int symbolizer_open(struct symbolizer *symbolizer, const struct recording *recording,
                    const struct texts *hint_paths);
void symbolizer_close(struct symbolizer *symbolizer);

struct code_position symbolizer_find(struct symbolizer *symbolizer, const struct space *space, uint32_t pid,
                                     uint64_t address);

/* The frame at `address`, among those of `functions`. It remembers answers, for return addresses come again
 * and again. */
uint32_t symbolizer_recall(struct symbolizer *symbolizer, const struct space *space, uint32_t pid,
                           uint64_t address);

/* Says that the address will be recalled soon, so that a stack's cache misses overlap. */
void symbolizer_prefetch(const struct symbolizer *symbolizer, const struct space *space, uint64_t address);

/* space_place, which also forgets what was remembered there. */
struct space *symbolizer_place(struct symbolizer *symbolizer, struct space *space,
                               const struct occupant *copy);

/* The function of a generated routine, address hints aside. */
uint32_t symbolizer_name(struct symbolizer *symbolizer, struct routine *routine);

/* Fills in the callees of the routine that `position`, found at `address`, lies in. */
void symbolizer_find_callees(struct symbolizer *symbolizer, const struct space *space, uint32_t pid,
                             uint64_t address, struct code_position position);
