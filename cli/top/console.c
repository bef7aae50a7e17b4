/* Curses gets descriptors of its own, and the standard ones are pointed elsewhere. */
#include "cli/top/console.h"

#include "cli/options.h"
#include "cli/terminal.h"

#include <curses.h>
#include <fcntl.h>
#include <locale.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <term.h>
#include <unistd.h>

static struct {
    FILE *terminal;
    int originals[STDERR_FILENO + 1]; /* of those that were the terminal; or else 0 */
    int held;
    bool is_shown;
} console;

static void redirect(int standard, int replacement)
{
    if (!isatty(standard))
        return;
    console.originals[standard] = fcntl(standard, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    dup2(replacement, standard);
}

void console_open(const char *folder)
{
    int status;
    console.terminal = fopen("/dev/tty", "r+e");
    if (!console.terminal)
        misuse("top needs a terminal; without one, use 'jitspy record --duration 5' and 'jitspy report'");
    if (setupterm(NULL, fileno(console.terminal), &status) != OK || !cursor_address)
        fail("cannot draw on a terminal of the type '%s': set TERM, as in TERM=xterm", getenv("TERM") ?: "");
    del_curterm(cur_term);
    char *path = format_text("%s/jitspy-output.XXXXXX", folder);
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (nothing < 0 || (console.held = mkostemp(path, O_APPEND | O_CLOEXEC)) < 0)
        fail("cannot create a file in %s: %s. Set TMPDIR to another folder", folder, strerror(errno));
    unlink(path);
    free(path);
    setlocale(LC_CTYPE, "");
    atexit(console_close);
    redirect(STDIN_FILENO, nothing);
    redirect(STDOUT_FILENO, console.held);
    redirect(STDERR_FILENO, console.held);
    close(nothing);
}

void console_show(void)
{
    must_have(newterm(NULL, console.terminal, console.terminal));
    console.is_shown = true;
    cbreak();
    noecho();
    keypad(stdscr, true);
    set_escdelay(50);
    curs_set(0);
}

/* The recorder takes SIGWINCH for the command. */
int console_key(int milliseconds)
{
    struct winsize size;
    if (ioctl(fileno(console.terminal), TIOCGWINSZ, &size) == 0 && size.ws_row &&
        is_term_resized(size.ws_row, size.ws_col))
        resizeterm(size.ws_row, size.ws_col);
    timeout(milliseconds);
    int key = getch();
    /* A terminal that has hung up gives no key, and that at once. */
    if (key == ERR && poll(&(struct pollfd){.fd = fileno(console.terminal)}, 1, 0) > 0)
        napms(milliseconds);
    return key;
}

char *console_last_line(void)
{
    char tail[512];
    struct stat status = {0};
    fstat(console.held, &status);
    ssize_t size =
        pread(console.held, tail, sizeof tail - 1, MAX(status.st_size - (off_t)sizeof tail + 1, 0));
    while (size > 0 && strchr("\r\n", tail[size - 1]))
        size--;
    tail[MAX(size, 0)] = '\0';
    const char *line_end = strrchr(tail, '\n');
    return clean_text(line_end ? line_end + 1 : tail);
}

void console_close(void)
{
    if (!console.terminal)
        return;
    if (console.is_shown)
        endwin();
    for (int standard = 0; standard <= STDERR_FILENO; standard++)
        if (console.originals[standard] > 0)
            dup2(console.originals[standard], standard);
    char chunk[1 << 12];
    struct stat status = {0};
    fstat(console.held, &status);
    ssize_t got;
    for (off_t at = 0; at < status.st_size && (got = pread(console.held, chunk, sizeof chunk, at)) > 0;
         at += got)
        fwrite(chunk, 1, got, console.terminal);
    fflush(console.terminal);
    console.terminal = NULL;
}
