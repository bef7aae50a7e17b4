/* What walkers share: reading texts, and writing the report. Descriptions grow from the start of the buffer
 * and frames from its end, until walk_run joins them. */
#include "runtimes/walk_report.h"

#include "hash.h"

#include <stdatomic.h>

enum {
    /* The deepest stack takes 12 for each frame in Ruby. All of them take about 0.5 ms. */
    READS_IN_A_WALK = 40000,
    WALKS_IN_A_GENERATION = 2048,
    MIXED_TEXT_SIZE = 128,
    SMALLEST_PAGE = 4096,
};

bool walk_append(struct walk *walk, char *out, uint64_t address, size_t length)
{
    size_t used = strlen(out), end = used + MIN(length, WALK_TEXT_SIZE - 1 - used);
    /* The page after a NUL may be unreadable. */
    while (used < end) {
        size_t piece = MIN(end - used, SMALLEST_PAGE - address % SMALLEST_PAGE);
        bool is_read = walk_read(walk, address, out + used, piece);
        out[is_read ? used + piece : used] = '\0';
        if (!is_read || memchr(out + used, '\0', piece))
            return is_read;
        used += piece;
        address += piece;
    }
    return true;
}

void walk_append_text(char *out, const char *text)
{
    size_t used = strlen(out), size = strnlen(text, WALK_TEXT_SIZE - 1 - used);
    memcpy(out + used, text, size);
    out[used + size] = '\0';
}

uint64_t walk_mix_text(struct walk *walk, uint64_t id, uint64_t address, size_t length)
{
    char text[MIXED_TEXT_SIZE];
    size_t size = MIN(length, sizeof text);
    return walk_read(walk, address + length - size, text, size) ? walk_mix(id, hash_bytes(text, size)) : 0;
}

/* By thread, since only one thread's samples are sure to arrive in order. */
static uint64_t described_key(const struct walk *walk, uint64_t function)
{
    return walk_mix(walk_mix(walk->thread, walk->generation), function) | 1;
}

static _Atomic uint64_t *described_slot(const struct walk *walk, uint64_t key)
{
    return &walk->names->described[(key >> 32) % COUNT_OF(walk->names->described)];
}

bool walk_knows(struct walk *walk, uint64_t function)
{
    uint64_t key = described_key(walk, function);
    return atomic_load_explicit(described_slot(walk, key), memory_order_relaxed) == key;
}

void walk_names_forget(struct walk_names *names)
{
    names->walks += WALKS_IN_A_GENERATION;
}

/* The frame that was pushed last. */
static struct walk_frame *last_frame(const struct walk *walk)
{
    return (struct walk_frame *)(walk->out + walk->room) - walk->depth;
}

static size_t room_left(const struct walk *walk)
{
    return walk->room - walk->used - walk->depth * sizeof(struct walk_frame);
}

bool walk_describe(struct walk *walk, uint64_t function, const char *name, const char *file,
                   uint32_t first_line)
{
    size_t name_size = strlen(name) + 1, file_length = file ? strlen(file) : 0;
    size_t size = align_up(sizeof(struct walk_description) + name_size + file_length + 1, 8);
    if (size > room_left(walk))
        return false;
    struct walk_description *description = memset(walk->out + walk->used, 0, size);
    *description = (struct walk_description){function, first_line, size};
    memcpy(description->texts, name, name_size);
    if (file)
        memcpy(description->texts + name_size, file, file_length);
    walk->used += size;
    uint64_t key = described_key(walk, function);
    atomic_store_explicit(described_slot(walk, key), key, memory_order_relaxed);
    return true;
}

bool walk_push(struct walk *walk, struct walk_frame frame)
{
    if (walk->depth == WALK_MAX_DEPTH || room_left(walk) < sizeof frame)
        return false;
    walk->depth++;
    *last_frame(walk) = frame;
    return true;
}

struct walk_frame *walk_pushed(struct walk *walk, size_t index)
{
    return index < walk->depth ? last_frame(walk) + (walk->depth - 1 - index) : NULL;
}

void walk_mark_entry(struct walk *walk, uint64_t anchor)
{
    if (!walk->depth || last_frame(walk)->anchor)
        return;
    last_frame(walk)->flags |= WALK_ENTRY;
    last_frame(walk)->anchor = anchor;
}

size_t walk_run(struct walk *walk, enum walk_result (*walker)(struct walk *),
                const struct walk_runtime *runtime, void *out, size_t room)
{
    struct walk_report *report = out;
    if (room < sizeof *report)
        return 0;
    walk->generation =
        atomic_fetch_add_explicit(&walk->names->walks, 1, memory_order_relaxed) / WALKS_IN_A_GENERATION;
    walk->out = out;
    walk->room = align_down(room, 8);
    walk->used = sizeof *report;
    walk->depth = 0;
    walk->reads_left = READS_IN_A_WALK;

    enum walk_result result = walker(walk);
    /* A read that the budget refused looks like the end of a chain. */
    if (result == WALK_WHOLE && walk->reads_left < 0)
        result = WALK_CUT;
    if (result != WALK_WHOLE && result != WALK_CUT)
        walk->depth = 0;
    if (result == WALK_NONE && walk->used == sizeof *report)
        return 0;

    size_t frames_size = walk->depth * sizeof(struct walk_frame);
    memmove(walk->out + walk->used, last_frame(walk), frames_size);
    *report = (struct walk_report){.size = walk->used + frames_size,
                                   .depth = walk->depth,
                                   .generation = walk->generation,
                                   .result = result,
                                   .is_collecting = walk->is_collecting,
                                   .runtime = *runtime};
    return report->size;
}
