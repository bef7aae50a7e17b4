/* Proposes paths: those that lead from several functions' code to their names. */
#pragma once

#include "cli/learn/explorer.h"

struct name_paths VEC(struct name_path);

/* Appends paths with no extent and no scope. With `by_offset` they have ANCHOR_OFFSET, whose search is the
 * slowest, and otherwise the other anchors. */
void search_paths(struct trial *trial, const struct name_places *places, bool by_offset,
                  struct name_paths *paths);

/* As chain_cost. */
double path_cost(const struct name_path *path);
