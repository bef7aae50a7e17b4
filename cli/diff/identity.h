/* Which functions of several profiles are the same one. */
#pragma once

#include "cli/profile/tree.h"

/* One recording of one side. */
struct side_run {
    const struct profile *profile;
    enum side side;
    uint32_t *row_of; /* by function: identities_assign allocates it, and the caller frees it */
};

struct side_runs VEC(struct side_run);

/* A row is the functions that are one but for a tier, a line, a folder, an address or a counter. */
struct row_table {
    struct intern keys;
    struct row_labels VEC(struct profile_function) labels; /* their files point into the profiles */
};

void identities_assign(struct row_table *identities, struct side_runs *runs);
void identities_free(struct row_table *identities);

/* Whether it has a source file, and is not a runtime's or an installed package's. */
bool is_programs_own(const struct profile_function *function);

/* A JIT's `name` less its tier, line and folder. The caller frees it. */
char *lasting_name(const char *name);

/* `name` with '*' for the addresses and counters that runtimes put in generated names. The caller frees it.
 */
char *family_name(const char *name);
