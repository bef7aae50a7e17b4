/* The walker for CPython. It learns the layout from the first samples that find Python code running. */
#pragma once

#include "runtimes/python/frames.h"
#include "runtimes/python/threads.h"

/* A name starts with this if the release does not say which class or function it is defined in. */
enum { PYTHON_UNQUALIFIED = '.' };

struct python_basics {
    struct python_objects objects;
    struct python_threads threads;
};

struct python_layout {
    struct python_objects objects;
    struct python_frames frames;
    struct python_collector collector;
};

/* All but `exports` starts zeroed. */
struct python {
    struct python_exports exports;
    struct walk_lesson has_basics, has_layout;
    struct python_basics basics;
    struct python_layout layout;
    struct walk_lines lines;
};

enum walk_result python_walk(struct python *python, struct walk *walk);
