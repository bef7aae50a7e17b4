/* Turns a load into records of the dump and lines of the map. */
#pragma once

#include "capture/output/naming.h"
#include "capture/output/repair.h"

struct emitter {
    struct records *records;
    struct code_naming *naming;
    struct unwind_tables *unwind;
    struct repairs *repairs;
};

/* For `write` in struct records, with a struct emitter as its context. */
void emit_load(void *context, struct load *load);
