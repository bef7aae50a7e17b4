/* The warning about hint files that never came. Of a tree of processes only the first gives it, at its end.
 */
#pragma once

/* In the constructor, and in a fork child. */
void missing_hints_note(void);
void missing_hints_forked(void);

void missing_hints_warn(void);
