/* Shortens a function's name to the room that it has, and keeps the part that tells it from its neighbours.
 * flame.js does the same. Lengths are in characters. */
#pragma once

#include <stddef.h>

/* Where the last part of a qualified name begins: at "parse" in "com.shop.Orders.parse(String)". */
size_t label_telling_start(const char *name);

/* At most `room` characters, with an ellipsis at the end that is cut. The caller frees it. */
char *label_fit(const char *name, size_t telling_start, size_t room);
