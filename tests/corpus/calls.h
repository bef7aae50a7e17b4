/* The file in which the recording library logs its calls to the tracker, for replay on the same machine. */
#pragma once

#include <stdint.h>

enum call_kind { CALL_FEED, CALL_SETTLE, CALL_LAST_SETTLE, CALL_FORGET, CALL_STATE };

/* A feed's bytes follow it. */
struct call {
    uint64_t kind; /* enum call_kind */
    uint64_t start, end;
    uint64_t stamp;
};
