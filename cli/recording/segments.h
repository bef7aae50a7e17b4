/* A rolling recording keeps its samples in segments: files that each define their own frames and functions,
 * so that the oldest can be removed. */
#pragma once

#include "vec.h"

struct segment {
    uint64_t start; /* all samples of earlier segments are older */
    uint64_t size;
};

struct segments VEC(struct segment);

/* Those of the recording in `folder`, the oldest first. */
struct segments segments_list(const char *folder);

/* The caller frees it. */
char *segment_path(const char *folder, uint64_t start);

bool is_segment_name(const char *name);
