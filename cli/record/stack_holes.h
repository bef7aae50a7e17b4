/* perf's copy of a stack ends at the first page that was never touched, such as one amid a large buffer. To
 * read such a page from here maps the zero page there, which costs the process no memory. */
#pragma once

#include "os/target.h"

/* Both reach as far as perf copies. The first goes up from the end of a copy. */
void stack_holes_fill(struct target *target, uint64_t start);
void stack_holes_fill_main(struct target *target);
