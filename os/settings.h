/* The JITSPY_* variables, read once. docs/settings.md describes them. */
#pragma once

#include "basics.h"

enum output { OUTPUT_BOTH, OUTPUT_JITDUMP, OUTPUT_MAP };
enum watch { WATCH_AUTO, WATCH_UFFD, WATCH_POLL };
enum unwind { UNWIND_SAFE, UNWIND_PACKED, UNWIND_OFF, UNWIND_REGISTERED };
enum start { START_LAZY, START_NOW };
enum log_level { LOG_OFF, LOG_WARN, LOG_STATS, LOG_DEBUG };
enum code_bytes { CODE_KEEP, CODE_ZEROS };

/* Makes `word` one that JITSPY_NAMES takes. The scanner needs none: it names whatever is left. */
#define NAMES_WORD(word) __attribute__((used, section("jitspy_words"))) static const char *word##_word = #word

/* Whether `list`, a value of JITSPY_NAMES or NULL, leaves the source `word` on. Safe in a hook. */
bool names_allow(const char *list, const char *word);

struct settings {
    enum output output;
    enum watch watch;
    enum unwind unwind;
    enum start start;
    enum log_level log;
    enum code_bytes code;
    uint64_t max_output; /* bytes, for each file of each process */
    bool tsc;            /* JITDUMP_USE_ARCH_TIMESTAMP */
    /* Our own copies, since hosts overwrite their environment. Empty if not set. */
    const char *names, *dir, *recorder, *hints, *jitdumpdir, *home;
    const char *cwd; /* at start, if a path above is relative; otherwise empty */
};

extern struct settings settings;

/* Safe in a hook. Calls after the first do nothing. */
void settings_load(void);
/* Reads JITSPY_LOG alone, for the recorder: each host tells it the rest. */
void settings_load_log(void);
