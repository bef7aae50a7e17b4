/* Which builds of its program and libraries a process has, read from its memory. */
#pragma once

#include "learned.h"
#include "os/target.h"

/* Describes the ELF object that starts with `mapping`, if one does. One with no build id gets a hash of its
 * program headers and its first code in place of that. */
bool object_identify(struct target *target, const struct mapping *mapping, struct learned_object *object);

/* The first of the objects of `learned` that the process has not loaded, or NULL. */
const struct learned_object *object_find_missing(struct target *target, const struct learned *learned);
