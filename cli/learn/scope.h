/* Finds the way from a path's objects to the name of the function's class. */
#pragma once

#include "cli/learn/explorer.h"
#include "cli/learn/judge.h"

/* `claims` are those of `path`, with their names in `texts`. Sets its scope, if one holds for its methods. */
void scope_learn(struct name_path *path, struct trial *trial, const struct name_places *places,
                 const struct claims *claims, const struct intern *texts);
