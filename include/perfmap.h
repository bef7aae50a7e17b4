/* Lines of /tmp/perf-<pid>.map:  START SIZE name,  with both numbers in hex. */
#pragma once

#include "name.h"

struct perfmap_line {
    struct range range;
    struct text name; /* any bytes, without the blanks around them: see name_clean */
};

/* Parses one line, which text_next_line gives. Returns NULL, or what is wrong with it, in words. */
const char *perfmap_parse(struct text text, struct perfmap_line *line);

/* Appends a line whose name is clean. Returns 0 or -ENOMEM. */
int perfmap_put(struct bytes *out, struct perfmap_line line);
