/* One pass over the environment. A bad value gives a warning, and the default stays. */
#include "os/settings.h"

#include "os/log.h"
#include "os/sys.h"

#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_MAX_OUTPUT (UINT64_C(1) << 30)

struct settings settings = {.log = LOG_WARN,
                            .names = "",
                            .max_output = DEFAULT_MAX_OUTPUT,
                            .dir = "",
                            .recorder = "",
                            .hints = "",
                            .jitdumpdir = "",
                            .home = "",
                            .cwd = ""};

NAMES_WORD(hints);
NAMES_WORD(gdb);
NAMES_WORD(frames);
NAMES_WORD(perfmap);
NAMES_WORD(jitdump);

/* The linker brackets the section that NAMES_WORD fills. */
extern const char *__start_jitspy_words[] __attribute__((visibility("hidden")));
extern const char *__stop_jitspy_words[] __attribute__((visibility("hidden")));

/* The value of the variable `name` if `entry` sets it to something, or NULL. */
static const char *value_of(const char *entry, const char *name)
{
    for (; *name; entry++, name++)
        if (*entry != *name)
            return NULL;
    return entry[0] == '=' && entry[1] ? entry + 1 : NULL;
}

/* The position of the `length` bytes at `word` in a list like "a, b, c", or -1. */
static int position_in(const char *list, const char *word, size_t length)
{
    for (int position = 0; *list; position++) {
        size_t size = strcspn(list, ",");
        if (size == length && !memcmp(list, word, size))
            return position;
        list += size + strspn(list + size, ", ");
    }
    return -1;
}

static int choose(const char *entry, const char *name, const char *choices, int current)
{
    const char *value = value_of(entry, name);
    int position = value ? position_in(choices, value, strlen(value)) : current;
    if (position < 0)
        log_warn("bad setting %s: it must be one of %s", entry, choices);
    return position < 0 ? current : position;
}

/* Words with commas between them. A list that starts by taking away, as in "-v8", takes from all. */
bool names_allow(const char *list, const char *source)
{
    bool allowed = !list || !*list || *list == '-';
    for (const char *word = list; word && *word; word += strspn(word, ", ")) {
        bool without = *word == '-';
        word += without;
        size_t length = strcspn(word, ", ");
        if (position_in("all", word, length) == 0 || position_in(source, word, length) == 0)
            allowed = !without;
        word += length;
    }
    return allowed;
}

static bool are_known_names(const char *entry, const char *list)
{
    for (const char *word = list; *word; word += strspn(word, ", ")) {
        word += *word == '-';
        size_t length = strcspn(word, ", ");
        bool known = position_in("scan, all", word, length) >= 0;
        for (const char **source = __start_jitspy_words; source < __stop_jitspy_words; source++)
            known |= position_in(*source, word, length) == 0;
        if (!known) {
            log_warn(
                "bad setting %s: it must be all, scan or a list of the sources in 'man libjitspy', such as "
                "hints,gdb, where -name turns one off",
                entry);
            return false;
        }
        word += length;
    }
    return true;
}

static void read_size(const char *entry, const char *value)
{
    uint64_t size = 0;
    bool too_large = false;
    const char *at = value;
    for (; *at >= '0' && *at <= '9'; at++)
        too_large |=
            __builtin_mul_overflow(size, 10, &size) || __builtin_add_overflow(size, *at - '0', &size);
    int unit = *at ? position_in("K, k, M, m, G, g", at, strlen(at)) : 0;
    uint64_t scale = *at && unit >= 0 ? UINT64_C(1024) << (unit / 2 * 10) : 1;
    if (!size || unit < 0 || too_large || __builtin_mul_overflow(size, scale, &size))
        log_warn("bad setting %s: it must be a number of bytes above 0, such as 500000, 64K, 100M or 2G",
                 entry);
    else
        settings.max_output = size;
}

static void keep(const char **copy, const char *name, const char *value)
{
    /* The usual few short paths must not cost every process a page of memory each. */
    static char pool[512];
    static size_t used;
    size_t size = strlen(value) + 1;
    bool fits = size <= sizeof pool - used;
    char *place = fits ? pool + used : sys_map(size);
    if (!place) {
        log_warn("ignoring %s: %E", name, -ENOMEM);
        return;
    }
    *copy = memcpy(place, value, size);
    used += fits ? size : 0;
}

static void read_path(const char *entry, const char *name, const char **copy)
{
    const char *value = value_of(entry, name);
    if (value)
        keep(copy, name, value);
}

static void read_entry(const char *entry)
{
    const char *value;
    settings.output = choose(entry, "JITSPY_OUTPUT", "both, jitdump, map", settings.output);
    settings.watch = choose(entry, "JITSPY_WATCH", "auto, uffd, poll", settings.watch);
    settings.unwind = choose(entry, "JITSPY_UNWIND", "safe, packed, off, registered", settings.unwind);
    settings.start = choose(entry, "JITSPY_START", "lazy, now", settings.start);
    /* Whoever sets this wants to keep their code to themselves, so a slip must not hand it out. */
    if (value_of(entry, "JITSPY_CODE"))
        settings.code = choose(entry, "JITSPY_CODE", "keep, zeros", CODE_ZEROS);
    if ((value = value_of(entry, "JITSPY_NAMES")) && are_known_names(entry, value))
        keep(&settings.names, "JITSPY_NAMES", value);
    if ((value = value_of(entry, "JITSPY_MAX_OUTPUT")))
        read_size(entry, value);
    if ((value = value_of(entry, "JITDUMP_USE_ARCH_TIMESTAMP")))
        settings.tsc = strcmp(value, "0") != 0;
    read_path(entry, "JITSPY_RECORDER", &settings.recorder);
    read_path(entry, "JITSPY_DIR", &settings.dir);
    read_path(entry, "JITSPY_HINTS", &settings.hints);
    read_path(entry, "JITDUMPDIR", &settings.jitdumpdir);
    read_path(entry, "HOME", &settings.home);
}

static bool is_relative(const char *path)
{
    return *path && *path != '/';
}

/* The host may change its folder before we first use a path. */
__attribute__((noinline)) static void keep_cwd(void)
{
    char cwd[PATH_MAX];
    bool needed = is_relative(settings.dir) || is_relative(settings.jitdumpdir) ||
                  is_relative(settings.home) || *settings.hints;
    if (needed && sys(SYS_getcwd, cwd, sizeof cwd) > 0)
        keep(&settings.cwd, "the working folder", cwd);
}

void settings_load_log(void)
{
    log_open();
    for (char **entry = environ; *entry; entry++)
        if (**entry == 'J')
            settings.log = choose(*entry, "JITSPY_LOG", "off, warn, stats, debug", settings.log);
}

void settings_load(void)
{
    static atomic_bool loaded;
    if (loaded || !environ || atomic_exchange(&loaded, true))
        return;
    /* The log level comes first, as it decides over the others' warnings. */
    settings_load_log();
    for (char **entry = environ; *entry; entry++)
        if (**entry == 'J' || **entry == 'H')
            read_entry(*entry);
    keep_cwd();
}
