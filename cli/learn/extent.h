/* Finds where a path's records, or the headers of their code, say how long the code is. */
#pragma once

#include "cli/learn/judge.h"

/* `claims` are those of `path` as it is, with their names in `texts`. Sets its alignment. Returns whether it
 * has also set an extent. */
bool extent_learn(struct name_path *path, struct trial *trial, const struct claims *claims,
                  const struct intern *texts);
