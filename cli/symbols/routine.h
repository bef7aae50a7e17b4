/* One stretch of code with one name: a load in a jitdump, a line of a perf map or a native symbol. */
#pragma once

#include "cli/intern.h"
#include "jitdump.h"
#include "source_frame.h"

/* Another function that an instruction calls, jumps to or takes the address of. */
struct callee {
    uint64_t at; /* the instruction's offset */
    uint32_t function, offset;
};

struct routine {
    struct code code; /* at the address it was made or linked for; `bytes` may be NULL */
    const char *name; /* any bytes; empty for a native function with no symbol */

    uint64_t offset; /* native: where it is in its file */

    /* Generated: the routine that holds the function's entry, and in that one the number of routines from
     * it on that the fingerprint covers. */
    struct routine *entry;
    uint32_t parts;
    struct jitdump_debug lines; /* if it has any */
    const char *tier;           /* known with `function`, or NULL */
    enum execution execution;
    uint32_t pid;
    bool shares_shape; /* another function in its process has its fingerprint; known only with hints */

    uint32_t function; /* NO_ID until the symbolizer first meets it */
    uint32_t frame;    /* plus 1, once it is known, if all its bytes have one */
    bool is_hinted;    /* that function has a hint's name, not `name` */
    bool sampled;      /* it was running, not only on a stack */
    struct callees VEC(struct callee) callees;
};

struct routines VEC(struct routine);

static inline void routines_free(struct routines *routines)
{
    vec_each (routine, routines)
        vec_free(&routine->callees);
    vec_free(routines);
}
