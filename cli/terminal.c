/* Messages on stderr, colour on stdout and the progress line. */
#include "cli/terminal.h"

#include "name.h"

#include <unistd.h>

#define PROGRESS_DELAY (500 * MILLISECOND)
#define PROGRESS_INTERVAL (100 * MILLISECOND)

static __thread uint64_t progress_due;
static __thread bool progress_shown, says_nothing;

static char *format_list(const char *format, va_list args)
{
    char *text;
    return vasprintf(&text, format, args) < 0 ? NULL : text;
}

char *format_text(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = format_list(format, args);
    va_end(args);
    return must_have(text);
}

char *clean_text(const char *text)
{
    struct bytes clean = {0};
    must(name_clean(&clean, text_of(text)));
    return (char *)clean.items;
}

void say_nothing(bool is_silent)
{
    says_nothing = is_silent;
}

void say_list(const char *format, va_list args)
{
    if (says_nothing)
        return;
    char *text = format_list(format, args);
    for (uint8_t *at = (uint8_t *)text; at && *at; at++) {
        if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0) /* a C1 control in UTF-8 */
            at[0] = at[1] = '?';
        if ((*at < ' ' && *at != '\n') || *at == 0x7f)
            *at = '?';
    }
    progress_end();
    fflush(stdout);
    fprintf(stderr, "jitspy: %s\n", text ? text : "out of memory");
    free(text);
}

void say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say_list(format, args);
    va_end(args);
}

void fail(const char *format, ...)
{
    says_nothing = false;
    va_list args;
    va_start(args, format);
    say_list(format, args);
    va_end(args);
    exit(1);
}

static bool is_capable_terminal(int descriptor)
{
    const char *term = getenv("TERM");
    return isatty(descriptor) && !(term && strcmp(term, "dumb") == 0);
}

const char *colour(enum colour which)
{
    static const char *const sequences[] = {"\33[0m",  "\33[1m",  "\33[2m", "\33[31m",
                                            "\33[32m", "\33[33m", "\33[36m"};
    static int wanted = -1;
    if (wanted < 0) {
        const char *refusal = getenv("NO_COLOR");
        wanted = is_capable_terminal(STDOUT_FILENO) && !(refusal && *refusal);
    }
    return wanted ? sequences[which] : "";
}

uint64_t monotonic_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return nanoseconds(now);
}

uint64_t thread_cpu_time(void)
{
    struct timespec time = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return nanoseconds(time);
}

void progress(const char *work, uint64_t done, uint64_t total)
{
    uint64_t now = monotonic_now();
    if (!progress_due)
        progress_due = now + PROGRESS_DELAY;
    if (now < progress_due)
        return;
    progress_due = now + PROGRESS_INTERVAL;
    if (says_nothing || !is_capable_terminal(STDERR_FILENO))
        return;
    fprintf(stderr, "\r%s %.0f%%\33[K", work, total ? 100.0 * (double)done / (double)total : 0);
    progress_shown = true;
}

void progress_end(void)
{
    if (progress_shown)
        fputs("\r\33[K", stderr);
    progress_shown = false;
    progress_due = 0;
}
