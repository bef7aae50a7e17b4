/* Which Lisp function was at an address when a sample was taken. The heap is read some time after that, and
 * the collector may have moved or freed the code since. */
#pragma once

#include "decoder.h"
#include "hashmap.h"
#include "rangemap.h"
#include "runtimes/frames.h"
#include "runtimes/sbcl/code_object.h"

struct named_code {
    struct lisp_code code;
    struct range seen;   /* from when it was first found in place to when it was last */
    uint64_t gone;       /* when it was found no more */
    int32_t collections; /* how many had run when it was first found, or once it is gone, by then */
    bool is_old;         /* it was made before the samples at hand */
    uint32_t
        *functions;   /* the recording's numbers: for each entry its own, then that of its local functions */
    uint16_t *owners; /* for each byte of the text, 1 + the entry that reaches it; NULL with one entry */
};

/* What was known of the heap at one time. */
struct heap_reading {
    uint64_t stamp;
    int32_t collections;
    uint32_t serial; /* the highest of any code object found so far */
};

/* Set the first four members, and zero the rest. */
struct lisp_functions {
    struct recorded_process *process;
    struct lisp_heap heap;
    struct decoder *decoder;
    uint64_t collection_counter;        /* the address of the runtime's count */
    struct heap_reading before, latest; /* the sample at hand was taken between them */
    struct rangemap present, former;    /* by text, to a struct named_code */
    struct hashmap absent;              /* from an address to when no code object was found there */
    struct hashmap own;                 /* the numbers of the functions that belong to SBCL itself */
};

/* The code object that held `address` at `stamp`, or NULL if there was none, or it is uncertain which. Stamps
 * must not fall. */
const struct named_code *lisp_functions_at(struct lisp_functions *functions, uint64_t address,
                                           uint64_t stamp);

/* The same for a return address. Returns NULL if no call precedes it. */
const struct named_code *lisp_functions_returned_to(struct lisp_functions *functions, uint64_t address,
                                                    uint64_t stamp);

/* The recording's number for the function at `address` in `known`, or FUNCTION_BY_ADDRESS. */
uint32_t named_code_function(const struct named_code *known, uint64_t address);

void lisp_functions_free(struct lisp_functions *functions);
