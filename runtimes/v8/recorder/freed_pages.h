/* V8 maps each page of its heap at a new random address, so nothing would ever take the place of the bytecode
 * on a page that it has unmapped. This finds such pages, and keeps the catalog from growing for ever. */
#pragma once

#include "os/target.h"
#include "runtimes/v8/recorder/catalog.h"

/* A zeroed one is ready. */
struct v8_freed_pages {
    struct ranges found;
    uint64_t stamp;    /* at which they were unmapped for certain; earlier samples may yet need them */
    size_t last_count; /* of the catalog's records, after the last were forgotten */
};

/* Call before the note of `stamp` is taken. `witness` is an address that is mapped for as long as V8 is. */
void v8_freed_pages_tend(struct v8_freed_pages *pages, struct v8_catalog *catalog, struct target *target,
                         uint64_t witness, uint64_t stamp);
