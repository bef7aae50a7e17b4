/* What `jitspy top` draws, and what its keys do. */
#pragma once

#include "cli/top/snapshot.h"

struct top_screen {
    struct top_snapshot snapshot;
    enum top_table table;
    enum row_order order;
    size_t first;      /* the row at the top */
    uint32_t selected; /* the tid under the cursor, in the table of threads */
    uint32_t thread;   /* the only one whose samples are shown, or 0 */
    bool is_paused, is_quitting;
};

enum top_effect { TOP_REDRAW, TOP_RESAMPLE, TOP_QUIT };

enum top_effect top_screen_press(struct top_screen *screen, int key);

/* `message` is shown below the table. */
void top_screen_draw(struct top_screen *screen, const char *message);
