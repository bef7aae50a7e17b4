/* The names of JavaScript functions and of V8's builtins in a profile. */
#pragma once

#include "runtimes/activities.h"
#include "runtimes/naming.h"
#include "runtimes/v8/code_name.h"

#define V8_LANGUAGE "JavaScript"

extern const struct runtime_activity v8_activities[];

/* NULL for the interpreter. */
const char *v8_tier_name(enum v8_tier tier);

/* Each gives the recording's number. `class` may be NULL. */
uint32_t v8_add_function(struct recorded_process *process, const struct v8_name *name, const char *class);
uint32_t v8_add_builtin(struct recorded_process *process, const char *symbol);

/* As `split_name` in struct runtime_naming. */
bool v8_split_name(const char *text, struct name_fields *fields);
