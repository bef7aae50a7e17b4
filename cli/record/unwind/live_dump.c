/* Maps the dump, and feeds what is new in it to the timeline. */
#include "cli/record/unwind/live_dump.h"

#include "cli/record/unwind/file_view.h"
#include "cli/terminal.h"

#include <fcntl.h>
#include <unistd.h>

/* Samples are unwound long enough after they were taken that this is no delay. */
#define READ_INTERVAL (50 * MILLISECOND)
/* Most of a dump is read once, so it need not stay in our memory. */
enum { RELEASE_STEP = 8 << 20 };

static int keep_note(void *context, const struct jitdump_record *record)
{
    struct live_dump *dump = context;
    if (record->kind != JITDUMP_NOTE || record->stamp < dump->since)
        return 0;
    uint64_t offset = (const uint8_t *)record->note.runtime - JITDUMP_PREFIX_SIZE - dump->bytes.bytes;
    if (offset < dump->notes_read)
        return 0;
    return vec_push(&dump->notes, (struct dump_note){record->stamp, offset});
}

struct live_dump *live_dump_open(const char *folder, uint32_t pid, uint64_t since, struct live_dump *parent)
{
    struct live_dump *dump = must_have(mem_alloc(sizeof *dump));
    *dump = (struct live_dump){.path = format_text("%s/jit-%u.dump", folder, pid),
                               .pid = pid,
                               .references = 1,
                               .since = since,
                               .timeline = {.observe = keep_note, .context = dump},
                               .parent = parent};
    if (parent)
        parent->references++;
    return dump;
}

void live_dump_release(struct live_dump *dump)
{
    while (dump && !--dump->references) {
        struct live_dump *parent = dump->parent;
        timeline_free(&dump->timeline);
        vec_free(&dump->notes);
        file_view_close(&dump->bytes);
        free(dump->path);
        mem_free(dump);
        dump = parent;
    }
}

bool live_dump_record(const struct live_dump *dump, uint64_t offset, uint32_t kind,
                      struct jitdump_record *record)
{
    return offset && jitdump_read_record(dump->bytes.bytes + offset, dump->bytes.size - offset, record) > 0 &&
           record->kind == kind;
}

static int compare_notes(const void *left, const void *right)
{
    const struct dump_note *a = left, *b = right;
    return a->stamp != b->stamp ? compare_leading_u64(b, a) : compare_leading_u64(&b->record, &a->record);
}

void live_dump_read(struct live_dump *dump)
{
    int descriptor = open(dump->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return;
    file_view_grow(&dump->bytes, descriptor);
    close(descriptor);
    size_t offset = dump->timeline.offset, notes = dump->notes.count;
    if (offset < dump->bytes.size &&
        timeline_feed(&dump->timeline, dump->bytes.bytes + offset, dump->bytes.size - offset) == -ENOMEM)
        must(-ENOMEM);
    if (offset / RELEASE_STEP != dump->timeline.offset / RELEASE_STEP)
        file_view_release(dump->bytes);
    if (dump->notes.count > notes)
        qsort(dump->notes.items, dump->notes.count, sizeof *dump->notes.items, compare_notes);
}

void live_dump_reload(struct live_dump *dump, unsigned round)
{
    if (dump->round == round)
        return;
    dump->round = round;
    dump->notes_read = MAX(dump->notes_read, dump->timeline.offset);
    timeline_free(&dump->timeline);
    dump->timeline = (struct code_timeline){.observe = keep_note, .context = dump};
    file_view_close(&dump->bytes);
    live_dump_read(dump);
}

static void read_news(struct live_dump *dump, uint64_t stamp)
{
    if (stamp < dump->read_stamp + READ_INTERVAL)
        return;
    dump->read_stamp = stamp;
    live_dump_read(dump);
}

void live_dump_advance(struct live_dump *dump, uint64_t stamp, struct note_sink sink)
{
    /* An ancestor may have no samples of its own, and what it made before the fork may reach its dump late.
     */
    for (struct live_dump *heir = dump; heir->parent; heir = heir->parent) {
        read_news(heir->parent, stamp);
        must(timeline_advance(&heir->parent->timeline, heir->since));
    }
    read_news(dump, stamp);
    while (dump->notes.count && dump->notes.items[dump->notes.count - 1].stamp <= stamp) {
        struct dump_note note = dump->notes.items[--dump->notes.count];
        struct jitdump_record record;
        must(timeline_advance(&dump->timeline, note.stamp));
        if (live_dump_record(dump, note.record, JITDUMP_NOTE, &record))
            sink.take(sink.context, note.stamp, &record.note);
    }
    must(timeline_advance(&dump->timeline, stamp));
}

/* Only where a parent has replaced code since the fork must its history be searched. */
static const struct code_placement *placed_by(const struct code_timeline *timeline, uint64_t address,
                                              uint64_t until)
{
    const struct code_placement *found = timeline_at(timeline, address);
    if (!found || found->stamp <= until)
        return found;
    found = NULL;
    vec_each (placement, &timeline->placements)
        if (range_holds(placement->range, address) && placement->stamp <= until &&
            (!found || placement->stamp >= found->stamp))
            found = placement;
    return found;
}

const struct code_placement *live_dump_at(struct live_dump *dump, uint64_t address, struct live_dump **owner)
{
    for (uint64_t until = NEVER; dump; until = dump->since, dump = dump->parent) {
        const struct code_placement *placement = placed_by(&dump->timeline, address, until);
        if (placement && placement->stamp >= dump->since) {
            *owner = dump;
            return placement;
        }
    }
    return NULL;
}
