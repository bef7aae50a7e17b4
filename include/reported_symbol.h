/* What a runtime reports of its code, and the way to hand that in. */
#pragma once

#include "basics.h"

/* From `offset` in the code on, until the next entry. */
struct reported_line {
    uint32_t offset, line;
    uint32_t file; /* where the file's name starts in the symbol's `files` */
};

struct reported_symbol {
    struct range range;
    const char *name;    /* any bytes, or NULL: the range is exact, and the scanner names it */
    uint64_t stamp;      /* when the code arrived there, or 0 for when its bytes were seen to be written */
    uint64_t moved_from; /* if not 0, the function that started there is now at `range`, under its name */
    const uint8_t *code; /* the bytes of `range`, or NULL to read them from the host */
    const struct reported_line *lines; /* by offset */
    size_t line_count;
    const char *files; /* names, each with its NUL */
    size_t files_size;
    const uint8_t *rules; /* call frame operations, as function_unwind makes them */
    size_t rules_size;
    /* Worth saying, since CFI is costly to derive. */
    enum { REPORTED_ANY_FRAME, REPORTED_FRAME_POINTER, REPORTED_FOREIGN_STACK } frame;
    /* The runtime reports all code that ever runs in this mapping. */
    bool is_one_of_all;
    /* There is nothing to find in `range`, such as a compiler's buffer: no scan reads it until code is
     * reported there. */
    bool is_scratch;
    /* The code has been there from the start, and never changes or moves. */
    bool is_fixed;
};

/* From any thread of the host. Copies the symbol and all it points to, the code too, into the ring, and
 * starts the engine if need be. It waits, with a timeout, only when the ring is full. */
void host_report(const struct reported_symbol *symbol);

/* A longer stretch is an area that holds functions, such as QEMU's one symbol for its whole buffer. The
 * largest real one that we have seen is HotSpot's interpreter, at 0.1 MiB. */
enum { LARGEST_REPORTED_FUNCTION = 4 << 20 };

/* Whether a runtime's report about `range` can be one about a function. */
static inline bool is_function_range(struct range range)
{
    return range.start && range.start < range.end && range_size(range) <= LARGEST_REPORTED_FUNCTION;
}
