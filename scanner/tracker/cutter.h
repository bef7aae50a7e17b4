/* Cuts new code into functions, and reports those that are whole. */
#pragma once

#include "growth.h"
#include "shadow.h"

struct cutter {
    struct ledger *ledger;
    struct shadow *shadow;
    struct growth *growth;

    /* Room to work in. */
    struct bytes window;
    struct sweep sweep;
    struct spans spans;
};

/* Reports the new code that overlaps `within`. With `now` at NEVER none of it waits. */
void cutter_report(struct cutter *cutter, struct range within, uint64_t now);

/* Gives back the room to work in. The cutter stays ready. */
void cutter_free(struct cutter *cutter);
