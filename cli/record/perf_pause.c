/* Each pause that had to end doubles the wait for the next. */
#include "cli/record/perf_pause.h"

#define FIRST_WAIT (50 * MILLISECOND)
enum { MOST_DOUBLINGS = 8 };

void perf_pause_note(struct perf_pause *pause, uint64_t stamp, bool is_spare)
{
    pause->has_spare = is_spare;
    if (!is_spare)
        pause->quiet_since = MAX(pause->quiet_since, stamp);
}

bool perf_pause_decide(struct perf_pause *pause, uint64_t now)
{
    if (pause->span.end == NEVER) {
        if (pause->quiet_since >= pause->span.start)
            pause->span.end = now;
    } else if (pause->has_spare &&
               now >= pause->quiet_since + (FIRST_WAIT << MIN(pause->count, MOST_DOUBLINGS))) {
        pause->span = (struct range){now, NEVER};
        pause->count++;
    }
    return pause->span.end == NEVER;
}
