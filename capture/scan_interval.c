/* A token bucket of CPU time, filled by the clock and by new code. */
#include "capture/scan_interval.h"

#define SHORTEST (2 * MILLISECOND)
#define IDLE (200 * MILLISECOND)
#define MOST_CREDIT ((int64_t)(1 * MILLISECOND))
#define MOST_DEBT ((int64_t)(2 * MILLISECOND))
#define CHURN_MEMORY (500 * MILLISECOND)

enum {
    CLOCK_SHARE = 300,       /* a third of a percent of the time: our aim is 1%, with start and exit */
    CHURN_SHARE = 25,        /* for code that is replaced within moments, right names come before cost */
    NANOSECONDS_A_BYTE = 15, /* of the 20 ms that a megabyte of new code may cost, nearly all is its scan */
    QUIET_SHARE = 4,         /* the pause is this part of the time since the last new code */
    IDLE_SHARE = 100,        /* a host that uses less than this part of a core is idle */
};

/* Whether new functions have taken the very place of the last ones, and none has appeared elsewhere, as
 * would happen if the place were a compiler's scratch buffer. */
static bool is_churn(const struct scan_interval *interval, struct activity activity)
{
    enum { ONE_PLACE = 64 << 10 };
    return activity.yield.most == CHANGE_REPLACED_CODE &&
           activity.found.start == interval->last_found.start && range_size(activity.found) <= ONE_PLACE;
}

struct next_scan scan_interval_next(struct scan_interval *interval, uint64_t now, struct activity activity)
{
    if (!interval->last_scan)
        *interval = (struct scan_interval){
            .last_scan = now, .last_new_code = now, .credit = MOST_CREDIT + (int64_t)activity.own_cpu};
    uint64_t elapsed = now - interval->last_scan;
    interval->last_scan = now;
    if (range_size(activity.found)) {
        interval->last_churn =
            is_churn(interval, activity) && now - interval->last_new_code < CHURN_MEMORY ? now : 0;
        interval->last_found = activity.found;
    }
    if (activity.yield.most >= CHANGE_NEW_CODE || activity.waiting)
        interval->last_new_code = now;
    bool churning = interval->last_churn && now - interval->last_churn < CHURN_MEMORY;
    uint64_t share = churning ? CHURN_SHARE : CLOCK_SHARE;

    uint64_t bytes = activity.yield.new_code_pages * TRACKER_PAGE + activity.yield.reported_bytes;
    int64_t credit =
        interval->credit + (int64_t)(elapsed / share + bytes * NANOSECONDS_A_BYTE - activity.own_cpu);
    interval->credit = MAX(MIN(credit, MOST_CREDIT), churning ? -MOST_DEBT / 16 : -MOST_DEBT);

    uint64_t affordable =
        MAX(MIN((uint64_t)MAX(-interval->credit, 0) * share, LONGEST_SCAN_INTERVAL), SHORTEST);
    uint64_t quiet = (now - interval->last_new_code) / QUIET_SHARE;
    bool idle = quiet > LONGEST_SCAN_INTERVAL && activity.host_cpu < elapsed / IDLE_SHARE;
    uint64_t wanted = churning ? SHORTEST : idle ? IDLE : MIN(quiet, LONGEST_SCAN_INTERVAL);
    return (struct next_scan){now + affordable, now + MAX(affordable, wanted)};
}
