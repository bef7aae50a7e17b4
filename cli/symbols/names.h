/* From the name of a symbol, a load or a hint to a function of the profile. */
#pragma once

#include "cli/symbols/native.h"
#include "cli/symbols/runtimes.h"

struct name_reader {
    struct function_table *functions;
    struct runtime_set runtimes;
    struct hashmap decoded; /* the hash of a name, to the recording's one function of that name, or NULL */
};

/* `note_words` are those of the runtimes that left notes in the recording's dumps. */
void names_open(struct name_reader *names, struct function_table *functions,
                const struct recording *recording, const struct intern *note_words);
void names_close(struct name_reader *names);

/* Returns the function, and frees `name`. */
uint32_t names_add_native(struct name_reader *names, char *name, const char *origin,
                          enum certainty certainty);

/* Returns the function for one of the object's routines. */
uint32_t names_add_symbol(struct name_reader *names, struct native_object *object,
                          const struct routine *routine);

/* Sets the routine's function, tier and execution. */
void names_add_generated(struct name_reader *names, struct routine *routine, const char *name,
                         enum certainty certainty);
