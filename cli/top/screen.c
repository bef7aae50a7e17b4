/* Lines are drawn from the top down, and each erases what has wrapped onto it. */
#include "cli/top/screen.h"

#include "cli/formats/label.h"

#include <curses.h>

enum { ROWS_ABOVE = 4, ROWS_BELOW = 2, FIGURES_WIDTH = 18, WIDEST_PLACE = 28, ESCAPE = 27 };

static size_t table_height(void)
{
    return MAX(LINES - ROWS_ABOVE - ROWS_BELOW, 1);
}

static size_t selected_row(const struct top_screen *screen)
{
    const struct top_rows *threads = &screen->snapshot.tables[TOP_THREADS];
    vec_each (row, threads)
        if (row->tid == screen->selected)
            return row - threads->items;
    return 0;
}

static void move_by(struct top_screen *screen, long rows)
{
    const struct top_rows *table = &screen->snapshot.tables[screen->table];
    size_t from = screen->table == TOP_THREADS ? selected_row(screen) : screen->first;
    size_t to = MAX(MIN((long)from + rows, (long)table->count - 1), 0);
    if (screen->table != TOP_THREADS)
        screen->first = to;
    else if (table->count)
        screen->selected = table->items[to].tid;
}

static enum top_effect show(struct top_screen *screen, enum top_table table, uint32_t thread)
{
    bool changes_samples = thread != screen->thread;
    screen->table = table;
    screen->thread = thread;
    screen->first = 0;
    screen->is_paused &= !changes_samples;
    return changes_samples ? TOP_RESAMPLE : TOP_REDRAW;
}

enum top_effect top_screen_press(struct top_screen *screen, int key)
{
    const struct top_rows *threads = &screen->snapshot.tables[TOP_THREADS];
    switch (key) {
    case 'q':
        return TOP_QUIT;
    case 's':
        screen->order = screen->order == ORDER_SELF ? ORDER_TOTAL : ORDER_SELF;
        return show(screen, screen->table, screen->thread);
    case 'p':
    case ' ':
        screen->is_paused = !screen->is_paused;
        return TOP_RESAMPLE;
    case 't':
        return show(screen, screen->table == TOP_THREADS ? TOP_FUNCTIONS : TOP_THREADS, 0);
    case 'l':
        return show(screen, screen->table == TOP_LINES ? TOP_FUNCTIONS : TOP_LINES, screen->thread);
    case ESCAPE:
        return show(screen, TOP_FUNCTIONS, 0);
    case '\n':
    case KEY_ENTER:
        if (screen->table == TOP_THREADS && threads->count)
            return show(screen, TOP_FUNCTIONS, threads->items[selected_row(screen)].tid);
        break;
    case KEY_UP:
    case KEY_DOWN:
        move_by(screen, key == KEY_UP ? -1 : 1);
        break;
    case KEY_PPAGE:
    case KEY_NPAGE:
        move_by(screen, (key == KEY_PPAGE ? -1 : 1) * (long)table_height());
        break;
    default:
        break;
    }
    return TOP_REDRAW;
}

static void begin_line(int y, attr_t attributes)
{
    if (move(y, 0) == OK)
        clrtobot();
    attrset(attributes);
}

static void put_fitted(const char *text, size_t telling_start, int room)
{
    char *fitted = label_fit(text, telling_start, MAX(room, 0));
    /* A terminal with no UTF-8 has no ellipsis. */
    char *ellipsis = MB_CUR_MAX == 1 ? strstr(fitted, "\u2026") : NULL;
    if (ellipsis)
        printw("%.*s~%s", (int)(ellipsis - fitted), fitted, ellipsis + strlen("\u2026"));
    else
        addstr(fitted);
    free(fitted);
}

static void draw_heading(const struct top_screen *screen)
{
    const struct top_snapshot *snapshot = &screen->snapshot;
    begin_line(0, A_BOLD);
    put_fitted(snapshot->command ?: "", 0, COLS);
    begin_line(1, A_NORMAL);
    if (snapshot->command)
        printw("Last %.1f s: %zu samples, %s %.0f%% of a core", seconds_of(snapshot->duration),
               snapshot->samples, snapshot->time_name, percent_of(snapshot->weight, snapshot->duration));
    else
        addstr("Waiting for the first samples");
    if (screen->thread)
        printw(", thread %u only", screen->thread);
    attrset(A_BOLD);
    addstr(screen->is_quitting ? "  [quitting]" : screen->is_paused ? "  [paused]" : "");
    begin_line(2, A_NORMAL);
}

static void draw_titles(const struct top_screen *screen, int place_width)
{
    static const char *const places[] = {"Origin", "Line", "    PID     TID"};
    begin_line(ROWS_ABOVE - 1, A_REVERSE);
    printw("%7s  %7s  %-*s  %s", screen->order == ORDER_SELF ? ">Self" : "Self",
           screen->order == ORDER_TOTAL ? ">Total" : "Total", place_width, places[screen->table],
           screen->table == TOP_THREADS ? "Thread" : "Function");
    mvchgat(ROWS_ABOVE - 1, 0, -1, A_REVERSE, 0, NULL);
}

static void draw_table(struct top_screen *screen)
{
    const struct top_rows *table = &screen->snapshot.tables[screen->table];
    size_t height = table_height(), cursor = screen->table == TOP_THREADS ? selected_row(screen) : SIZE_MAX;
    screen->first = MIN(screen->first, table->count - MIN(height, table->count));
    if (cursor != SIZE_MAX)
        screen->first = MAX(MIN(screen->first, cursor), cursor - MIN(height - 1, cursor));
    int place_width =
        screen->table == TOP_THREADS ? (int)strlen("    PID     TID") : MIN(WIDEST_PLACE, COLS / 4);
    draw_titles(screen, place_width);
    for (size_t i = screen->first; i < MIN(screen->first + height, table->count); i++) {
        const struct top_row *row = &table->items[i];
        int y = ROWS_ABOVE + (int)(i - screen->first), name_column = FIGURES_WIDTH + place_width + 2;
        begin_line(y, i == cursor ? A_BOLD | A_UNDERLINE : A_NORMAL);
        printw("%6.1f%%  %6.1f%%  ", percent_of(row->self, screen->snapshot.weight),
               percent_of(row->total, screen->snapshot.weight));
        put_fitted(row->place, label_telling_start(row->place), place_width);
        move(y, name_column);
        put_fitted(row->name, label_telling_start(row->name), COLS - name_column);
    }
}

void top_screen_draw(struct top_screen *screen, const char *message)
{
    top_snapshot_sort(&screen->snapshot, screen->order);
    draw_heading(screen);
    draw_table(screen);
    begin_line(LINES - 2, A_DIM);
    put_fitted(message, 0, COLS);
    begin_line(LINES - 1, A_NORMAL);
    put_fitted(screen->table == TOP_THREADS
                   ? "Enter this thread's functions  t all functions  p pause  q quit"
                   : "s sort  t threads  l lines  p pause  q quit",
               0, COLS);
    refresh();
}
