/* The list of parts. */

#include "os/next.h"
#include "os/stack.h"
#include "preload/engine/part.h"

#include <errno.h>

static const struct part *const parts[] = {&names_part, &sampler_part};

void parts_load(void)
{
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i]->load)
            parts[i]->load();
}

void parts_forked(void)
{
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i]->forked)
            parts[i]->forked();
}

void parts_code_mapped(uint64_t caller)
{
    /* Ruling out a signal handler takes microseconds, which a JIT that flips all day must not pay each
     * time. A thread's first calls are those that tell which runtime it is. */
    enum { EVERY_ONE_OF = 256, THEN_ONE_IN = 64 };
    static THREAD_LOCAL unsigned calls;
    unsigned call = calls++;
    if (call >= EVERY_ONE_OF && call % THEN_ONE_IN)
        return;
    int saved = errno;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i]->heeds && parts[i]->heeds(caller) && !stack_in_signal_handler())
            parts[i]->code_mapped(caller);
    errno = saved;
}

void parts_poll(uint64_t now, bool last)
{
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i]->poll)
            parts[i]->poll(now, last);
}
