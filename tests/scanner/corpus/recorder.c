/* Linked into a variant of the library with --wrap, it logs the tracker's calls to $JITSPY_DIR/calls-<pid>.
 */
#include "os/file.h"
#include "os/machine.h"
#include "os/settings.h"
#include "tests/scanner/corpus/calls.h"
#include "tracker.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

__typeof__(tracker_feed) __real_tracker_feed, __wrap_tracker_feed;
__typeof__(tracker_settle) __real_tracker_settle, __wrap_tracker_settle;
__typeof__(tracker_note_symbol) __real_tracker_note_symbol, __wrap_tracker_note_symbol;
__typeof__(tracker_forget) __real_tracker_forget, __wrap_tracker_forget;

static void append(const void *bytes, size_t size)
{
    static struct file *file;
    static pid_t owner;
    static uint64_t offset;
    if (owner != getpid()) {
        static char path[PATH_MAX];
        const struct call first = {.kind = CALL_OPEN, .start = HOST_MACHINE};
        owner = getpid();
        snprintf(path, sizeof path, "%s/calls-%d", settings.dir, owner);
        offset = sizeof first;
        unlink(path); /* of the program that this one replaced */
        if (file_open(&file, path, O_WRONLY | O_CREAT) || file_write(file, 0, &first, sizeof first))
            file = NULL;
    }
    if (file && !file_write(file, offset, bytes, size))
        offset += size;
}

static void log_call(enum call_kind kind, struct range range, uint64_t stamp)
{
    append(&(struct call){kind, range.start, range.end, stamp}, sizeof(struct call));
}

int __wrap_tracker_feed(struct tracker *tracker, struct code snapshot, uint64_t stamp)
{
    log_call(CALL_FEED, code_range(snapshot), stamp);
    append(snapshot.bytes, snapshot.size);
    return __real_tracker_feed(tracker, snapshot, stamp);
}

uint64_t __wrap_tracker_settle(struct tracker *tracker, uint64_t now, bool final)
{
    log_call(final ? CALL_LAST_SETTLE : CALL_SETTLE, (struct range){0}, now);
    return __real_tracker_settle(tracker, now, final);
}

uint64_t __wrap_tracker_note_symbol(struct tracker *tracker, struct range range)
{
    log_call(CALL_SYMBOL, range, 0);
    return __real_tracker_note_symbol(tracker, range);
}

void __wrap_tracker_forget(struct tracker *tracker, struct range range)
{
    log_call(CALL_FORGET, range, 0);
    __real_tracker_forget(tracker, range);
}
