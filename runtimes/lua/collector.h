/* Finds luaC_step, which Lua does not export. */
#pragma once

#include "basics.h"

/* It is the one function that all of `callers` call, which are functions of the API that allocate. Returns an
 * empty range if there is not exactly one. `image` is all the code. */
struct range lua_find_collector(struct code image, const struct range *callers, size_t count);
