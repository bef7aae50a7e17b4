/* Keeps other threads from unmapping or protecting a page between a walk's probe and its read, as Ruby's
 * compacting collector would. The hooks announce the range and let running walks end; later ones avoid it. */
#pragma once

#include "basics.h"

#include <stdatomic.h>

/* Whether the hooks need to announce anything: the process has a walker. */
extern atomic_bool removals_matter;

/* Around a call that makes `range` unreadable. Safe in a hook. */
int removal_begin(struct range range);
void removal_end(int ticket);

/* Around a walk, in the sample handler. */
void removals_hold(void);
void removals_release(void);

/* To be asked before a page is probed. */
bool removals_touch(struct range page);

void removals_forked(void);
