/* The names of JavaScriptCore's functions, from the heap. A frame holds its CodeBlock, which leads to the
 * function's executable, that to its unlinked executable, and that to the name. Bun states no layout, so the
 * offsets are learned from compiled functions, whose names the jitdump has. */
#pragma once

#include "name.h"
#include "os/target.h"

enum { JSC_NAME_SIZE = 256, MOST_NAME_PATHS = 16 };

/* It starts zeroed. */
struct jsc_layout {
    struct jsc_path {
        uint16_t executable, unlinked, name;
    } paths[MOST_NAME_PATHS]; /* those that have led to each name so far */
    size_t count;
    uint64_t first_name; /* a hash */
    unsigned attempts;
    bool is_learned;
};

/* What each frame has above its return address. */
struct jsc_frame {
    uint64_t code_block, callee;
};

void jsc_layout_learn(struct jsc_layout *layout, struct target *target, struct jsc_frame frame,
                      struct text name);

/* Returns false unless `frame` is that of a function. Its name is UTF-8, and may be empty. */
bool jsc_function_name(const struct jsc_layout *layout, struct target *target, struct jsc_frame frame,
                       char name[JSC_NAME_SIZE]);
