/* Folded stacks, "outer;inner count", as flamegraph.pl and speedscope read them. */
#pragma once

#include "cli/profile/tree.h"

/* The counts add up to the number of samples, and are in proportion to CPU time. */
void folded_write(FILE *out, const struct tree *tree);
