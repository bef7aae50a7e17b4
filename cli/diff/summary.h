/* A comparison in words and figures. */
#pragma once

#include "cli/diff/comparison.h"

enum summary_style { SUMMARY_TEXT, SUMMARY_MARKDOWN, SUMMARY_JSON };

/* Prints the `limit` largest changes, or all for 0, and every finding. */
void summary_print(const struct comparison *comparison, enum summary_style style, size_t limit);
