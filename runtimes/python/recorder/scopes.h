/* Finds the class or function that each definition in a Python file lies in, by its indentation. */
#pragma once

#include "runtimes/walk.h"

enum { DEEPEST_PYTHON_SCOPE = 32 };

/* A zeroed one stands at the start of a file. */
struct python_scopes {
    char prefix[WALK_TEXT_SIZE]; /* as in a qualified name: "Orders.parse.<locals>." */
    struct {
        size_t indent, prefix_length;
    } open[DEEPEST_PYTHON_SCOPE];
    size_t depth;
    int brackets;
    char quote; /* of the open string */
    bool is_triple, is_continued;
};

/* Takes the next line. For a definition it sets `name`, of WALK_TEXT_SIZE, to the qualified name, and for a
 * decorator to the prefix of that. Returns false for other lines. */
bool python_scopes_take(struct python_scopes *scopes, const char *line, char *name);
