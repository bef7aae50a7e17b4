/* The call before a return address, and where it may have led: a function may jump on to another. */
#pragma once

#include "cli/record/unwind/process.h"
#include "code_exit.h"

enum call_fit {
    CALL_NONE,      /* the address follows no call */
    CALL_ELSEWHERE, /* the call cannot have led to the frame's code */
    CALL_UNSEEN,    /* the bytes are not at hand */
    CALL_ANYWHERE,  /* it is indirect, or its callee jumps on by way of a register */
    CALL_HERE,      /* its callee is the frame's function, or jumps to that */
};

struct call {
    enum call_fit fit;
    bool has_native_callee;
    /* An indirect jump that a native callee makes while it has a frame, as an interpreter does; or 0. The
     * code that it leads to runs in that frame. `fit` leaves it out. */
    uint64_t dispatch;
};

/* `caller` is located by a return address, here and below. `address` is in the frame's code. */
struct call call_examine(const struct machine_frame *caller, uint64_t address);

/* Whether the call is indirect, while another in the same native function goes directly to that of `frame`.
 */
bool call_has_direct_twin(const struct machine_frame *caller, const struct machine_frame *frame);

/* The code has shown that this call makes a frame of `size` bytes. */
void call_note_frame(const struct machine_frame *caller, uint64_t size);
bool call_makes_frame(const struct machine_frame *caller, uint64_t size);

/* The call before the return address that `caller` is located by. */
struct call_site call_before(const struct machine_frame *caller);
