/* The JITSPY_* variables, read once. docs/settings.md describes them. */
#pragma once

#include "basics.h"

enum output { OUTPUT_BOTH, OUTPUT_JITDUMP, OUTPUT_MAP };
enum watch { WATCH_AUTO, WATCH_UFFD, WATCH_POLL };
enum unwind { UNWIND_SAFE, UNWIND_PACKED, UNWIND_OFF };
enum start { START_LAZY, START_NOW };
enum log_level { LOG_OFF, LOG_WARN, LOG_STATS, LOG_DEBUG };
enum code_bytes { CODE_KEEP, CODE_ZEROS };

/* The words of JITSPY_NAMES. The scanner needs none: it names whatever is left. */
enum names {
    NAMES_HINTS = 1 << 0,
    NAMES_V8 = 1 << 1,
    NAMES_HOTSPOT = 1 << 2,
    NAMES_GDB = 1 << 3,
    NAMES_INTEL = 1 << 4,
    NAMES_FRAMES = 1 << 5,
    NAMES_PERFMAP = 1 << 6,
    NAMES_JITDUMP = 1 << 7,
    NAMES_DOTNET = 1 << 8,
    NAMES_PYTHON = 1 << 9,
    NAMES_ALL = (1 << 10) - 1,
};

struct settings {
    enum output output;
    enum watch watch;
    enum unwind unwind;
    enum start start;
    enum log_level log;
    enum code_bytes code;
    unsigned names;      /* enum names */
    uint64_t max_output; /* bytes, for each file of each process */
    bool tsc;            /* JITDUMP_USE_ARCH_TIMESTAMP */
    /* Our own copies, since hosts overwrite their environment. Empty if not set. */
    const char *dir, *hints, *jitdumpdir, *home;
    const char *cwd; /* at start, if a path above is relative; otherwise empty */
};

extern struct settings settings;

/* Safe in a hook. Calls after the first do nothing. */
void settings_load(void);
