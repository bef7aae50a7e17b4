/* Goes by how the frame ran, as one function may run in several ways. */
#include "cli/profile/frame_kind.h"

#define WAITING_PREFIX "[waiting"

enum frame_kind_shown frame_kind_of(const struct profile_function *function,
                                    const struct profile_frame *frame)
{
    bool is_activity = *function->name == '[' && !*function->file && function_is_named(function) &&
                       function->kind == FUNCTION_NATIVE;
    if (is_activity && strncmp(function->name, WAITING_PREFIX, strlen(WAITING_PREFIX)) == 0)
        return SHOWN_WAITING;
    if (is_activity || frame->role == ROLE_PLUMBING || function->owner == OWNER_RUNTIME)
        return SHOWN_RUNTIME;
    switch (frame->execution) {
    case EXECUTION_COMPILED:
        return SHOWN_COMPILED;
    case EXECUTION_INLINED:
        return SHOWN_INLINED;
    case EXECUTION_INTERPRETED:
        return SHOWN_INTERPRETED;
    default:
        return function->kind == FUNCTION_UNKNOWN ? SHOWN_OTHER : SHOWN_NATIVE;
    }
}

const char *frame_kind_name(enum frame_kind_shown kind)
{
    static const char *const names[] = {"other",  "compiled", "inlined", "interpreted",
                                        "native", "runtime",  "waiting"};
    return names[kind];
}
