/* Each side writes its own variable and then reads the other's, all in one total order, so at least one of
 * them sees the other. */
#include "preload/walk/removals.h"

#include "os/sys.h"

/* A walk takes microseconds, unless its thread has lost the processor. */
#define LONGEST_WAIT (100 * MILLISECOND)
enum { NO_TICKET = -1 };

atomic_bool removals_matter;
static _Atomic uint32_t walks, removal_count;
static struct {
    _Atomic uint64_t start, end; /* free while `end` is 0 */
} removals[32];

static int announce(struct range range)
{
    for (int ticket = 0; ticket < (int)COUNT_OF(removals) && range.end; ticket++) {
        uint64_t free_end = 0;
        if (atomic_compare_exchange_strong(&removals[ticket].end, &free_end, range.end)) {
            removals[ticket].start = range.start;
            removal_count++;
            return ticket;
        }
    }
    return NO_TICKET;
}

int removal_begin(struct range range)
{
    int ticket = announce(range);
    uint64_t deadline = walks ? sys_now() + LONGEST_WAIT : 0;
    for (uint32_t running; (running = walks) && sys_wait(&walks, running, deadline);)
        ;
    return ticket;
}

void removal_end(int ticket)
{
    if (ticket == NO_TICKET)
        return;
    /* A fork in a signal handler may have cleared it. */
    if (atomic_exchange(&removals[ticket].end, 0))
        removal_count--;
}

void removals_hold(void)
{
    walks++;
}

void removals_release(void)
{
    if (!--walks && removal_count)
        sys_wake(&walks);
}

bool removals_touch(struct range page)
{
    for (size_t i = 0; removal_count && i < COUNT_OF(removals); i++)
        if (range_overlaps(page, (struct range){removals[i].start, removals[i].end}))
            return true;
    return false;
}

void removals_forked(void)
{
    walks = removal_count = 0;
    for (size_t i = 0; i < COUNT_OF(removals); i++)
        removals[i].end = 0;
}
