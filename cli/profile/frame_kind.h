/* What sort of code a frame is, for the colours of a flame graph and the categories of an export. */
#pragma once

#include "cli/profile/profile.h"

enum frame_kind_shown {
    SHOWN_OTHER,
    SHOWN_COMPILED,
    SHOWN_INLINED,
    SHOWN_INTERPRETED,
    SHOWN_NATIVE,
    SHOWN_RUNTIME, /* its own functions, its plumbing, and activities such as "[garbage collector]" */
    SHOWN_WAITING,
    SHOWN_KINDS,
};

enum frame_kind_shown frame_kind_of(const struct profile_function *function,
                                    const struct profile_frame *frame);
const char *frame_kind_name(enum frame_kind_shown kind);
