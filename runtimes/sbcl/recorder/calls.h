/* How SBCL calls and returns on x86-64. The caller links the callee's frame, and then calls. The callee's
 * first instruction moves the return address into that frame. Assembly routines are called without a frame.
 */
#pragma once

#include "decoder.h"

enum call_phase {
    PHASE_BODY,
    PHASE_ENTERING, /* the return address is still on top of the stack */
    PHASE_LEAVING,  /* it is there again, and the frame is unlinked */
    PHASE_CALLING,  /* the frame pointer is the callee's already */
};

/* The phase of the instruction that holds `address`, which is in `text`. */
enum call_phase call_phase_at(struct decoder *decoder, struct code text, uint64_t address);

enum { LONGEST_CALL = 7 }; /* less its prefixes */

/* Whether these bytes could end with a call. */
bool ends_with_call(const uint8_t bytes[LONGEST_CALL]);
