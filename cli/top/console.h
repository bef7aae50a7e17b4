/* The terminal, while `jitspy top` has it. What the command and we ourselves would write there goes to a file
 * meanwhile, which can neither block the command nor end it. */
#pragma once

/* Before the command starts. Exits with a message if there is no terminal that can show a table. `folder` is
 * for that file. */
void console_open(const char *folder);

/* Starts curses. */
void console_show(void);

/* Waits for a key for up to `milliseconds`, and follows the terminal's size. Returns it, or ERR. */
int console_key(int milliseconds);

/* The last line that was held back, clean. The caller frees it. */
char *console_last_line(void);

/* Gives the terminal back, and writes out what was held back. It also runs at exit. */
void console_close(void);
