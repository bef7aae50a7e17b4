/* A token bucket of CPU time, filled by the clock and by new code. */
#include "preload/engine/pace.h"

#define SHORTEST (2 * MILLISECOND)
#define IDLE (200 * MILLISECOND)
#define MOST_CREDIT ((int64_t)(1 * MILLISECOND))
#define MOST_DEBT ((int64_t)(2 * MILLISECOND))
#define CHURN_MEMORY (500 * MILLISECOND)

enum {
    CLOCK_SHARE = 300,       /* a third of a percent of the time: our aim is 1%, with start and exit */
    CHURN_SHARE = 25,        /* for code that is replaced within moments, right names come before cost */
    NANOSECONDS_A_BYTE = 15, /* of the 20 ms that a megabyte of new code may cost, nearly all is its scan */
    QUIET_SHARE = 4,         /* the pause is this part of the time since the last birth */
    IDLE_SHARE = 100,        /* a host that uses less than this part of a core is idle */
};

/* Whether new functions have taken the very place of the last ones, and none has appeared elsewhere, as
 * would happen if the place were a compiler's scratch buffer. */
static bool is_churn(const struct pace *pace, struct interval interval)
{
    enum { ONE_PLACE = 64 << 10 };
    return interval.yield.most == CHANGE_REBIRTH && interval.found.start == pace->last_found.start &&
           range_size(interval.found) <= ONE_PLACE;
}

struct appointment pace_next(struct pace *pace, uint64_t now, struct interval interval)
{
    if (!pace->last_look)
        *pace = (struct pace){
            .last_look = now, .last_birth = now, .credit = MOST_CREDIT + (int64_t)interval.own_cpu};
    uint64_t elapsed = now - pace->last_look;
    pace->last_look = now;
    if (range_size(interval.found)) {
        pace->last_churn = is_churn(pace, interval) && now - pace->last_birth < CHURN_MEMORY ? now : 0;
        pace->last_found = interval.found;
    }
    if (interval.yield.most >= CHANGE_BIRTH || interval.waiting)
        pace->last_birth = now;
    bool churning = pace->last_churn && now - pace->last_churn < CHURN_MEMORY;
    uint64_t share = churning ? CHURN_SHARE : CLOCK_SHARE;

    uint64_t bytes = interval.yield.new_code_pages * TRACKER_PAGE + interval.yield.claimed_bytes;
    int64_t credit =
        pace->credit + (int64_t)(elapsed / share + bytes * NANOSECONDS_A_BYTE - interval.own_cpu);
    pace->credit = MAX(MIN(credit, MOST_CREDIT), churning ? -MOST_DEBT / 16 : -MOST_DEBT);

    uint64_t affordable = MAX(MIN((uint64_t)MAX(-pace->credit, 0) * share, PACE_LONGEST), SHORTEST);
    uint64_t quiet = (now - pace->last_birth) / QUIET_SHARE;
    bool idle = quiet > PACE_LONGEST && interval.host_cpu < elapsed / IDLE_SHARE;
    uint64_t wanted = churning ? SHORTEST : idle ? IDLE : MIN(quiet, PACE_LONGEST);
    return (struct appointment){now + affordable, now + MAX(affordable, wanted)};
}
