/* A flame graph as one SVG file, which is a picture anywhere and interactive in a browser. */
#pragma once

#include "cli/profile/tree.h"

/* Chromium zooms this many frames in about half a second. Beyond it, the narrowest are left out. */
enum { FLAME_FRAMES = 20000 };

struct flame {
    const struct tree *tree;
    const char *title; /* clean */
    /* 0 for one profile, coloured by the kind of code. Otherwise frames are coloured by their change, and
     * this is how many times slower the machine was AFTER. */
    double drift;
    const char *caption; /* what the widths are, or NULL */
};

void flame_write(FILE *out, const struct flame *flame);
