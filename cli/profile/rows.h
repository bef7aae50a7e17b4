/* Sums a profile into the rows of a report. */
#pragma once

#include "cli/profile/profile.h"

enum grouping { BY_FUNCTION, BY_THREAD, BY_PROCESS, BY_ORIGIN, BY_LINE, BY_FILE };
enum row_order { ORDER_SELF, ORDER_TOTAL };

/* A way in which a row's code ran, and for how long it was on a stack so. */
struct row_execution {
    struct amount total;
    enum execution execution;
    const char *tier;
};

struct report_row {
    struct time_spent spent;
    const char *name;
    const struct profile_function
        *function; /* or one of its file's or origin's; NULL for a thread or process */
    uint32_t line, pid, tid;
    bool is_guessed; /* of a caller or a callee: the link to it is */
    struct row_executions
        VEC(struct row_execution) executions; /* of a function or a line, the longest first */
};

struct report_rows VEC(struct report_row);

/* The rows that have samples, in order. They point into the profile. By line and by file, the time in code
 * with no source is the self time of the innermost source that called it. */
struct report_rows rows_make(const struct profile *profile, enum grouping by, enum row_order order);
void rows_sort(struct report_rows *rows, enum row_order order);
void rows_free(struct report_rows *rows);
