/* Groups frames, or samples by their threads. */
#include "cli/profile/rows.h"

#include "cli/terminal.h"

static uint32_t row_of_frame(const struct profile *profile, enum grouping by, uint32_t id,
                             struct intern *keys, struct report_rows *rows)
{
    const struct profile_frame *frame = profile_frame(profile, id);
    const struct profile_function *function = profile_function(profile, frame->function);
    struct report_row row = {
        .name = function->name, .function = function, .line = by == BY_LINE ? frame->line : 0};
    bool by_name = by == BY_ORIGIN || by == BY_FILE;
    if (by_name)
        row.name = by == BY_FILE && *function->file ? function->file : function->origin;
    uint32_t number = by_name ? intern_text(keys, row.name) : intern_pair(keys, frame->function, row.line);
    if (number == rows->count)
        must(vec_push(rows, row));
    return number;
}

static int compare_executions(const void *left, const void *right)
{
    const struct row_execution *a = left, *b = right;
    return compare_leading_u64(&b->total.weight, &a->total.weight);
}

static void add_executions(const struct profile *profile, const uint32_t *row_of, struct report_rows *rows)
{
    struct intern keys = {0};
    uint32_t count = profile_frame_count(profile), *group_of = zeroed(count, sizeof *group_of);
    for (uint32_t id = 0; id < count; id++) {
        const struct profile_frame *frame = profile_frame(profile, id);
        uint32_t key[] = {row_of[id], frame->execution, frame->tier};
        group_of[id] = intern_add(&keys, key, sizeof key);
    }
    struct time_spent *spent = profile_tally_frames(profile, group_of, intern_count(&keys), SELF_INNERMOST);
    for (uint32_t id = 0, next = 0; id < count; id++) {
        const struct profile_frame *frame = profile_frame(profile, id);
        if (group_of[id] != next || !spent[next++].total.samples)
            continue;
        struct row_execution way = {spent[group_of[id]].total, frame->execution,
                                    functions_tier(&profile->symbolizer.functions, frame)};
        must(vec_push(&rows->items[row_of[id]].executions, way));
    }
    vec_each (row, rows)
        vec_sort(&row->executions, compare_executions);
    free(spent);
    free(group_of);
    intern_free(&keys);
}

static void add_code_rows(const struct profile *profile, enum grouping by, struct report_rows *rows)
{
    struct intern keys = {0};
    uint32_t *row_of = zeroed(profile_frame_count(profile), sizeof *row_of);
    for (uint32_t id = 0; id < profile_frame_count(profile); id++)
        row_of[id] = row_of_frame(profile, by, id, &keys, rows);
    bool by_source = by == BY_LINE || by == BY_FILE;
    struct time_spent *spent = profile_tally_frames(profile, row_of, rows->count,
                                                    by_source ? SELF_INNERMOST_SOURCE : SELF_INNERMOST);
    for (size_t i = 0; i < rows->count; i++)
        if (!by_source || *rows->items[i].function->file || spent[i].self.samples)
            rows->items[i].spent = spent[i];
    if (rows->count && (by == BY_FUNCTION || by == BY_LINE))
        add_executions(profile, row_of, rows);
    free(spent);
    free(row_of);
    intern_free(&keys);
}

static void add_task_rows(const struct profile *profile, bool by_thread, struct report_rows *rows)
{
    for (uint32_t i = 0; i < (by_thread ? profile->threads.count : profile->processes.count); i++) {
        struct report_row row = {
            .name = by_thread ? profile_thread_name(profile, i) : profile_process_name(profile, i),
            .pid = profile->processes.items[by_thread ? profile->threads.items[i].process : i].pid,
            .tid = by_thread ? profile->threads.items[i].tid : 0,
        };
        must(vec_push(rows, row));
    }
    vec_each (sample, &profile->samples) {
        uint32_t i = by_thread ? sample->thread : profile->threads.items[sample->thread].process;
        if (i < rows->count) {
            struct time_spent *spent = &rows->items[i].spent;
            amount_add(&spent->self, (struct amount){1, sample->weight});
            spent->total = spent->self;
        }
    }
}

static int compare_by_total(const void *left, const void *right)
{
    const struct report_row *a = left, *b = right;
    int order =
        compare_leading_u64(&b->spent.total.weight, &a->spent.total.weight) ?: strcmp(a->name, b->name);
    return order ? order : (a->line > b->line) - (a->line < b->line);
}

static int compare_by_self(const void *left, const void *right)
{
    const struct report_row *a = left, *b = right;
    return compare_leading_u64(&b->spent.self.weight, &a->spent.self.weight) ?: compare_by_total(a, b);
}

void rows_sort(struct report_rows *rows, enum row_order order)
{
    vec_sort(rows, order == ORDER_SELF ? compare_by_self : compare_by_total);
}

struct report_rows rows_make(const struct profile *profile, enum grouping by, enum row_order order)
{
    struct report_rows rows = {0};
    if (by == BY_THREAD || by == BY_PROCESS)
        add_task_rows(profile, by == BY_THREAD, &rows);
    else
        add_code_rows(profile, by, &rows);
    size_t kept = 0;
    vec_each (row, &rows) {
        if (row->spent.total.samples)
            rows.items[kept++] = *row;
        else
            vec_free(&row->executions);
    }
    rows.count = kept;
    rows_sort(&rows, order);
    return rows;
}

void rows_free(struct report_rows *rows)
{
    vec_each (row, rows)
        vec_free(&row->executions);
    vec_free(rows);
}
