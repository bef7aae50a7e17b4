/* Source lines for V8's optimized code. V8 gives positions without saying in which script, and those of
 * inlined functions may be in another. So only the function's own count, and inlined code goes under its
 * caller's line. */
#include "name.h"
#include "os/safe_read.h"
#include "os/sys.h"
#include "runtimes/host.h"
#include "runtimes/v8/host/events.h"

#include <stdatomic.h>
#include <string.h>

/* A function with more positions gets no lines. V8 optimizes none with over 60 KiB of bytecode. */
enum { MOST_POSITIONS = 8192, TABLE_BITS = 3 };

/* What V8 adds to the address of an object on its heap. */
enum { TAG = 1 };

/* An isolate finishes one function at a time. Where two share a table, one function goes without. */
struct table {
    atomic_bool busy;
    const uint8_t *code;
    size_t count;
    struct reported_line lines[MOST_POSITIONS]; /* `line` holds the position until the script is known */
};

static void *_Atomic tables;

static struct table *take_table(const void *isolate)
{
    struct table *all = sys_map_once(&tables, sizeof *all << TABLE_BITS);
    if (!all)
        return NULL;
    struct table *table = &all[hash_address((uintptr_t)isolate, TABLE_BITS)];
    return atomic_exchange(&table->busy, true) ? NULL : table;
}

void v8_lines_note(struct v8_event *event)
{
    if (event->type == V8_POSITIONS_START)
        event->user_data = event->code_type == V8_JIT_CODE ? take_table(event->isolate) : NULL;
    struct table *table = event->user_data;
    if (!table)
        return;
    if (event->type == V8_POSITIONS_START) {
        table->count = 0;
    } else if (event->type == V8_POSITIONS_END) {
        table->code = table->count && table->count <= MOST_POSITIONS ? event->code : NULL;
        table->busy = false;
    } else if (table->count++ < MOST_POSITIONS) {
        table->lines[table->count - 1] =
            (struct reported_line){event->position.offset, event->position.position, 0};
    }
}

/* Finds the file in a name such as "JS:*get size /my app/a.js:3:14". A path or URL starts at the first word
 * that looks like one, and any other script's name at the first blank. */
static bool copy_file(const char *name, char *out, size_t size)
{
    const char *end = name + strlen(name), *start = strchr(name, ' ');
    for (int numbers = 0; numbers < 2; numbers++) {
        const char *colon = memrchr(name, ':', end - name);
        if (!colon || colon + 1 == end || colon + 1 + strspn(colon + 1, "0123456789") != end)
            break;
        end = colon;
    }
    for (const char *blank = start; blank && blank < end; blank = strchr(blank + 1, ' ')) {
        if (blank + 1 + strcspn(blank + 1, "/:") < MIN(end, strchrnul(blank + 1, ' '))) {
            start = blank;
            break;
        }
    }
    if (!*end || !start || ++start >= end || (size_t)(end - start) >= size)
        return false;
    if (strncmp(start, "file:///", 8) == 0)
        start += 7;
    *(char *)mempcpy(out, start, end - start) = '\0';
    return true;
}

/* No public call tells where a function ends. But an event's script is a handle to the function's record, an
 * early member of which leads to its scope, which holds both positions as small integers, side by side.
 * Returns 0 if they are not there, as with compressed pointers. */
static uint32_t find_end(const void *script, uint32_t start)
{
    uint64_t record = (uintptr_t)script & TAG ? (uintptr_t)script : *(const uint64_t *)script;
    uint64_t members[4], scope[128];
    if (!(record & TAG))
        return 0;
    memcpy(members, (const char *)(record - TAG) + sizeof record, sizeof members);
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        /* The scope is the second member, or from V8 12 on the third. */
        uint64_t member = members[(i + 1) % COUNT_OF(members)];
        size_t count = member & TAG ? safe_read(member - TAG, scope, sizeof scope) / sizeof *scope : 0;
        for (size_t at = 0; at + 1 < count; at++)
            if (scope[at] == (uint64_t)start << 32 && scope[at + 1] > scope[at] && !(uint32_t)scope[at + 1])
                return scope[at + 1] >> 32;
    }
    return 0;
}

static size_t resolve_lines(struct table *table, const struct v8_event *event, v8_line_of *line_of)
{
    uint32_t start = table->lines[0].line, end = find_end(event->script, start), last = UINT32_MAX;
    size_t kept = 0;
    for (size_t i = 0; i < table->count; i++) {
        uint32_t offset = table->lines[i].offset, position = table->lines[i].line;
        if (position < start || position >= end || position == last || offset >= event->size)
            continue;
        last = position;
        int line = line_of(event->script, (int)position) + 1;
        if (line > 0 && (!kept || table->lines[kept - 1].line != (uint32_t)line)) {
            table->lines[kept] = (struct reported_line){kept ? offset : 0, line, 0};
            kept++;
        }
    }
    return kept;
}

void v8_lines_post(const struct v8_event *event, v8_line_of *line_of, struct reported_symbol claim)
{
    struct table *table = event->script && line_of ? take_table(event->isolate) : NULL;
    char file[NAME_LIMIT];
    /* V8 has just found the line in the name, so asking for others allocates nothing on its heap. */
    if (table && table->code == event->code && copy_file(claim.name, file, sizeof file)) {
        claim.lines = table->lines;
        claim.line_count = resolve_lines(table, event, line_of);
        claim.files = file;
        claim.files_size = strlen(file) + 1;
        table->code = NULL;
    }
    host_report(&claim);
    if (table)
        table->busy = false;
}
