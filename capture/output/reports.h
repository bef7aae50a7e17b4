/* Functions from the tracker, from runtimes and from address hints, and which of them prevails. */
#pragma once

#include "capture/output/records.h"
#include "reported_symbol.h"

struct code_reports {
    struct records *records;
    uint64_t forgotten; /* when memory with code in it last went */
    uint64_t flushed;   /* when the scan before this one ended */
};

/* As output_found and output_report. */
void reports_take_found(struct code_reports *reports, const struct found *found, const char *origin);
void reports_take_symbol(struct code_reports *reports, const struct reported_symbol *symbol);

/* Names the bytes in `range` as an address hint or a learned path says. */
void reports_take_hint(struct code_reports *reports, struct range range, const char *name, enum namer namer);
