/* The file in which the recording library logs its calls to the tracker, in native byte order. */
#pragma once

#include <stdint.h>

/* The file starts with a CALL_OPEN, which has the ELF machine for its `start`. */
enum call_kind { CALL_FEED, CALL_SETTLE, CALL_LAST_SETTLE, CALL_FORGET, CALL_SYMBOL, CALL_OPEN };

/* A feed's bytes follow it. */
struct call {
    uint64_t kind; /* enum call_kind */
    uint64_t start, end;
    uint64_t stamp;
};
