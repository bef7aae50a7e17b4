/* Deno exports nothing of its V8, but takes V8's flags from a variable. We answer its one question for that
 * with those that log code, and take the log as it is written. A later question is the program's. */
#include "os/sys.h"
#include "runtimes/deno/host/events.h"
#include "runtimes/deno/notes.h"
#include "runtimes/host.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/stat.h>

#define VARIABLE "DENO_V8_FLAGS"

/* Deno refuses a flag that V8 lacks, so these are all over ten years old. No file can have that path: if our
 * hook is not reached, V8 writes no log. The log does not give the size of code that moves, so none may. */
#define FLAGS "--log-code,--no-logfile-per-isolate,--logfile=/dev/null/perf-%p.map,--no-compact-code-space"

enum { LONGEST_FILE = 1 << 20, MOST_PARENTS = 16 };

static atomic_bool is_late, has_answered;

/* Leaves a NUL behind the text. */
static struct text read_file(const char *path, char *room)
{
    struct stat status = {0};
    long descriptor = sys(SYS_newfstatat, AT_FDCWD, path, &status, 0) || !S_ISREG(status.st_mode)
                          ? -1
                          : sys(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    size_t size = 0;
    for (long part;
         descriptor >= 0 && (part = sys(SYS_read, descriptor, room + size, LONGEST_FILE - 1 - size)) > 0;)
        size += part;
    if (descriptor >= 0)
        sys(SYS_close, descriptor);
    room[size] = '\0';
    return (struct text){room, size};
}

/* Deno looks for the file in the folders above too. It would take our answer for a value that is set already,
 * and pass over the file's. */
static bool file_sets_flags(const char *name, char *room)
{
    char path[PATH_MAX], *end = path;
    for (int parents = 0; parents < MOST_PARENTS && strlen(name) < sizeof path - (end - path); parents++) {
        stpcpy(end, name);
        if (strstr(read_file(path, room).at, VARIABLE))
            return true;
        end = stpcpy(end, "../");
    }
    return false;
}

/* V8 has one log. */
static bool uses_log(const char *flags)
{
    return strstr(flags, "log") || strstr(flags, "prof") || strstr(flags, "help");
}

static bool is_left_to_user(void)
{
    char *room = sys_map(2 * (size_t)LONGEST_FILE);
    if (!room)
        return true;
    struct text words = read_file("/proc/self/cmdline", room);
    bool is_left = !words.size;
    for (const char *word = words.at; word < words.at + words.size && !is_left; word += strlen(word) + 1) {
        const char *value = strchr(word, '=');
        if (strncmp(word, "--v8-flags", 10) == 0)
            is_left = uses_log(word);
        else if (strncmp(word, "--env", 5) == 0)
            is_left = file_sets_flags(value ? value + 1 : ".env", room + LONGEST_FILE);
    }
    sys_unmap(room, 2 * (size_t)LONGEST_FILE);
    return is_left;
}

static const char *amend(const char *name, const char *value)
{
    static char flags[4096];
    if (strcmp(name, VARIABLE) != 0 || atomic_exchange(&is_late, true) || !names_host_has(DENO_EXPORTS) ||
        names_host_has(DENO_LACKS) || uses_log(value) || strlen(value) >= sizeof flags - sizeof FLAGS ||
        is_left_to_user())
        return NULL;
    stpcpy(stpcpy(stpcpy(flags, FLAGS), *value ? "," : ""), value);
    has_answered = true;
    return flags;
}

static const char *answer(const char *name)
{
    return amend(name, "");
}

static void note_start(void)
{
    is_late = true;
}

static bool stream_instead(const char *prefix, FILE **stream)
{
    if (!has_answered || strcmp(prefix, "perf-") != 0)
        return false;
    *stream = line_stream_open(deno_take_line, true);
    return true;
}

RUNTIME_HOST(deno, .variable = answer, .amend_variable = amend, .generator_seen = note_start,
             .stream_instead = stream_instead);
