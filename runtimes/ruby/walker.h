/* The walker for CRuby. It learns the layout from the first samples that find Ruby code running. */
#pragma once

#include "runtimes/ruby/context.h"

/* All but `exports` starts zeroed. */
struct ruby {
    struct ruby_exports exports;
    struct walk_lesson has_objects, has_symbols, has_layout;
    struct ruby_objects objects;
    struct ruby_symbols symbols;
    struct ruby_context_layout layout;
    _Atomic uint64_t entry_address;
    struct walk_lines lines;
};

enum walk_result ruby_walk(struct ruby *ruby, struct walk *walk);
