/* The last stage: functions and reported symbols in, jit-<pid>.dump and /tmp/perf-<pid>.map out. It chooses
 * each function's name (hint, then runtime, then scanner) and keeps the table of live code. For the engine
 * only. Each failure gives one warning, after which the file concerned is left alone. */
#pragma once

#include "os/settings.h"
#include "os/target.h"
#include "registered_code.h"
#include "tracker.h"

struct output_state;

/* What it points to must outlive the stage. */
struct output_setup {
    struct target *target;
    const struct settings *settings;
    struct decoder *decoder; /* or NULL */
    struct tracker *tracker;
    struct surroundings around;
    struct symbol_sink
        fetch; /* reads the code that an address hint is about, and hands it to output_report */
};

/* Touches no file. Returns NULL when memory is short. */
struct output_state *output_open(const struct output_setup *setup);
/* Writes nothing more. Accepts NULL. */
void output_close(struct output_state *output);

/* Gives a new stage the functions of its process's parent, which forked at `stamp`. Its tracker has been fed
 * their bytes. The parent's dump names them for the child too, so only those that it has from later on will
 * be written. */
void output_inherit(struct output_state *child, const struct output_state *parent, uint64_t stamp);

/* Creates this process's files and maps perf's marker, unless that is done. No record is stamped
 * earlier than `floor`. In a fork child it also writes all live code again. Returns false if no file
 * can be written, now or later. */
bool output_start(struct output_state *output, uint64_t floor);

/* Takes a function from the tracker. `origin` is for function_describe. */
void output_found(struct output_state *output, const struct found *found, const char *origin);

/* Takes a report whose bytes the tracker has been fed. */
void output_report(struct output_state *output, const struct reported_symbol *symbol);

/* Writes a runtime's name, with its NUL, and the note behind it into the dump. */
void output_note(struct output_state *output, uint64_t stamp, const char *named_note, size_t size);

/* At `stamp` perf saw a mapping of `range` that inject will not delete, which hides all earlier records
 * there. `cpu` is the CPU time that the process had used by then. */
void output_hidden(struct output_state *output, struct range range, uint64_t stamp, uint64_t cpu);

/* The memory is about to go; the tracker still has its shadow, and has reported all its new code. */
void output_forget(struct output_state *output, struct range range);

enum flush {
    FLUSH_BETWEEN, /* as FLUSH_DUE, between two scans */
    FLUSH_DUE,     /* after a scan: write what has waited for long enough */
    FLUSH_HURRY,   /* as FLUSH_DUE, but the code was seen late: no record waits */
    FLUSH_ALL,     /* the process may end or exec now, or may go on: write all, and no CODE_CLOSE */
    FLUSH_EXIT,    /* a normal exit: write all, then CODE_CLOSE. If more comes, CODE_CLOSE moves behind it. */
};

/* Also follows the hint files. `cpu` is as above. Returns when to call again at the latest, or NEVER.
 * Nothing waits here for longer than OUTPUT_TIMEOUT. */
uint64_t output_flush(struct output_state *output, enum flush flush, uint64_t now, uint64_t cpu);

/* In a fork child: lets go of the parent's files, unwritten, and keeps the table. */
void output_forked(struct output_state *output);

/* The host is about to open for writing the file at this absolute `path`, which is called
 * perf-<pid>.map or jit-<pid>.dump. If it is one of ours, gives it up. May come before output_start. */
void output_yield(struct output_state *output, const char *path);

/* The path of the host's own perf map, and where its lines start; or NULL while the file is not the host's.
 */
const char *output_host_map(struct output_state *output, uint64_t *start);

/* Whether `path` is a dump that we write or wrote. */
bool output_owns_dump(const struct output_state *output, const char *path);
