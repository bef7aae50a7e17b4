/* A comparison's outcome, as a person would say it. */
#pragma once

#include "cli/diff/comparison.h"

/* Prints a line for each finding, and what would decide those that are in doubt. */
void sentences_print(const struct comparison *comparison, bool markdown);
