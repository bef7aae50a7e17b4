/* Tells the functions of a stripped runtime by the strings that they refer to, such as the messages of its
 * log. For the recorder. */
#pragma once

#include "runtimes/frames.h"

enum { LONGEST_MENTION = 32 };

/* Calls `take` with the start of each string that the function around `address` refers to, until that returns
 * true. It finds none but on x86-64, in a file with an index of its CFI. */
bool function_mentions(const struct mapped_file *file, uint64_t address,
                       bool (*take)(void *context, const char *text), void *context);
