/* The table in a file's .eh_frame_hdr, which has a row for each function, in order of address. This reads the
 * encodings that linkers use. */
#pragma once

#include "basics.h"

struct ehframe_row {
    uint64_t start, fde;
};

/* How much of an FDE tells its range. */
enum { FDE_HEAD_SIZE = 16 };

/* `index` is the whole section. Returns 0 for one in another encoding. */
size_t ehframe_index_count(struct code index);
struct ehframe_row ehframe_index_row(struct code index, size_t number);

/* How many of its functions start at or before `address`. */
size_t ehframe_index_count_up_to(struct code index, uint64_t address);

/* `fde` has the bytes from `row.fde` on. The range is empty if they are too few, or disagree with the row. */
struct range ehframe_row_range(struct ehframe_row row, struct code fde);
