/* The lines of a perf map on disk: visiting, removing and appending them. */
#pragma once

#include "namemap.h"
#include "os/file.h"
#include "perfmap.h"

/* `text` is the whole line, and has its newline behind it. */
typedef int map_visitor(void *context, const struct perfmap_line *line, struct text text);

/* Calls `visit` with each line in the file's first `size` bytes, until it returns a negative errno value.
 * Returns that, 0, or -EBADMSG if the last line has no end. */
int map_lines_each(struct file *file, uint64_t size, void *context, map_visitor *visit);

/* Removes, in place, the lines that `later` overlaps, and adds to `later` what it leaves of them. Updates
 * `size`. The file must not be in append mode. Returns 0 or a negative errno value.
 * It leaves alone the lines that end below the offset `from`. */
int map_lines_remove(struct file *file, uint64_t from, uint64_t *size, struct namemap *later);

/* Writes `lines` at `size`, and updates that. Only whole lines stay. Returns 0 or a negative errno value,
 * which is OWNER_CAPPED if `limit` left some out. */
int map_lines_append(struct file *file, uint64_t *size, uint64_t limit, struct text lines);

/* As map_lines_append, for all of `names`. */
int map_lines_append_all(struct file *file, uint64_t *size, uint64_t limit, const struct namemap *names);
