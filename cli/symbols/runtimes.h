/* Asks the runtimes' folders about names: see runtimes/naming.h. */
#pragma once

#include "cli/symbols/functions.h"
#include "runtimes/naming.h"

/* The runtimes of which a recording shows a sign. A zeroed set is empty. */
struct runtime_set VEC(const struct runtime_naming *);

void runtimes_notice_file(struct runtime_set *present, const char *path);
void runtimes_notice_word(struct runtime_set *present, const char *word);

/* The runtime that a file of this name, without its folder, is part of; or NULL. */
const struct runtime_naming *runtime_of_file(const char *file);

enum code_owner owner_of_native(const char *file, const char *name);

/* The runtime in whose plumbing a native or generated function of this name is; or NULL. */
const struct runtime_naming *runtime_of_plumbing(const char *name);

/* Returns the runtime whose spelling `name` has, or NULL with `fields` zeroed. Name and file then end with a
 * NUL, and both lie in `fields->name`, which the caller frees. */
const struct runtime_naming *runtimes_split_name(const struct runtime_set *present, const char *name,
                                                 struct name_fields *fields);

/* Whether `text` matches one of fnmatch's `patterns`, which have one space between them, or are NULL. */
bool matches_any(const char *patterns, const char *text);
