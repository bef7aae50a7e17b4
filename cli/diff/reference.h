/* What shows the machine's speed to one part of a program. A busy neighbour slows some code by half and other
 * code not at all, so the functions whose time rose and fell with the part's count the most. */
#pragma once

#include "cli/diff/series.h"

/* The weighted sum of `others`, which has their total time. Its samples are as many as would give its noise.
 */
void reference_blend(struct series *blend, const struct series *own, const struct series *others,
                     size_t count, const struct design *design);
