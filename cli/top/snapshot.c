/* Copies a report's rows. */
#include "cli/top/snapshot.h"

static void add_rows(struct top_rows *table, const struct profile *profile, enum grouping by)
{
    struct report_rows rows = rows_make(profile, by, ORDER_SELF);
    vec_each (row, &rows) {
        char *place = by == BY_THREAD ? format_text("%7u %7u", row->pid, row->tid)
                                      : function_place(row->function,
                                                       by == BY_LINE ? row->line : row->function->first_line);
        must(vec_push(table, (struct top_row){row->spent.self.weight, row->spent.total.weight, row->tid,
                                              place, format_text("%s", row->name)}));
    }
    rows_free(&rows);
}

void top_snapshot_take(struct top_snapshot *snapshot, const struct profile *profile)
{
    static const enum grouping groupings[TOP_TABLES] = {BY_FUNCTION, BY_LINE, BY_THREAD};
    top_snapshot_free(snapshot);
    *snapshot =
        (struct top_snapshot){format_text("%s", profile->recording.command), profile_time_name(profile),
                              profile->weight, profile->duration, .samples = profile->samples.count};
    for (int table = 0; table < TOP_TABLES; table++)
        add_rows(&snapshot->tables[table], profile, groupings[table]);
}

static int compare_by_total(const void *left, const void *right)
{
    const struct top_row *a = left, *b = right;
    return compare_leading_u64(&b->total, &a->total) ?: strcmp(a->name, b->name) ?: strcmp(a->place, b->place);
}

static int compare_by_self(const void *left, const void *right)
{
    const struct top_row *a = left, *b = right;
    return compare_leading_u64(&b->self, &a->self) ?: compare_by_total(a, b);
}

void top_snapshot_sort(struct top_snapshot *snapshot, enum row_order order)
{
    for (int table = 0; table < TOP_TABLES; table++)
        vec_sort(&snapshot->tables[table], order == ORDER_SELF ? compare_by_self : compare_by_total);
}

void top_snapshot_free(struct top_snapshot *snapshot)
{
    for (int table = 0; table < TOP_TABLES; table++) {
        vec_each (row, &snapshot->tables[table]) {
            free(row->place);
            free(row->name);
        }
        vec_free(&snapshot->tables[table]);
    }
    free(snapshot->command);
    *snapshot = (struct top_snapshot){0};
}
