/* Late hints for code that is gone. */
#pragma once

#include "capture/output/hint_files.h"
#include "capture/output/unwind_tables.h"

/* Renames dead code in the dump by the hints on shapes, and by the orphans among the address hints, which it
 * drops. */
void revise_dump(struct followed_hints *hints, struct unwind_tables *unwind);
