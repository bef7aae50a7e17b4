/* A list is taken before each load and unload, so each sample is named by one with nothing between them. */
#include "cli/record/snapshot.h"

#include "cli/record/image.h"
#include "cli/terminal.h"
#include "hash.h"

#include <sys/mman.h>
#include <time.h>

/* Reading the lists takes at most one part in this many of the time. */
enum { SNAPSHOT_BUDGET = 500 };

static uint64_t identity_of(const struct mapping *mapping)
{
    uint64_t words[] = {mapping->device, mapping->inode, mapping->range.start - mapping->offset};
    return *mapping->path ? hash_bytes(words, sizeof words) : 0;
}

static void compare(struct program_image *image, uint64_t stamp, const struct mapping *mapping,
                    struct rangemap *list)
{
    struct snapshot *snapshot = &image->snapshot;
    uint64_t identity = identity_of(mapping), known = 0;
    bool replaces = false;
    if (mapping->range.start >= mapping->range.end)
        return;
    must(rangemap_assign(list, (struct range_entry){mapping->range, .number = identity}));
    rangemap_each (entry, &snapshot->known, mapping->range) {
        if (entry->number == identity)
            known += range_size(range_clip(entry->range, mapping->range));
        else if (entry->number)
            replaces = true;
    }
    /* A library that is loaded anew may have the inode and the address of the last one. */
    if (known == range_size(mapping->range) && !(snapshot->has_unloaded && identity))
        return;
    /* Between the two lists a sample may belong to either file, so it gets the name of neither. */
    bool is_unsure = replaces && !snapshot->expects_change;
    if (is_unsure)
        image_queue_mapping(image, snapshot->since, stamp,
                            &(struct mapping){.range = mapping->range, .path = ""});
    image_queue_mapping(image, is_unsure ? stamp : snapshot->since, stamp, mapping);
}

static void replace_list(struct snapshot *snapshot, uint64_t stamp, struct rangemap list)
{
    rangemap_free(&snapshot->known);
    *snapshot = (struct snapshot){.known = list, .since = stamp, .due = snapshot->due, .taken = true};
}

void snapshot_refresh(struct program_image *image, bool if_due)
{
    struct snapshot *snapshot = &image->snapshot;
    uint64_t now = monotonic_now();
    if (!snapshot->is_stale || (if_due && now < snapshot->due))
        return;
    uint64_t before = thread_cpu_time();
    struct target *target = hosts_open_target(image->context->hosts, image->pid);
    struct rangemap list = {0};
    if (target && target_refresh_mappings(target) == 0)
        for (struct mapping mapping = {0};
             target_find_mapping(target, mapping.range.end, PROT_EXEC, &mapping);)
            compare(image, now, &mapping, &list);
    target_close(target);
    if (rangemap_from(&list, 0))
        replace_list(snapshot, now, list);
    snapshot->due = now + (thread_cpu_time() - before) * SNAPSHOT_BUDGET;
}

/* The bytes come from a host's memory, which any bug there may have spoilt. */
void snapshot_take_message(struct program_image *image, uint64_t stamp, const uint8_t *bytes, size_t size)
{
    struct rangemap list = {0};
    for (size_t at = 0; size - at > sizeof(struct message_mapping);) {
        const struct message_mapping *sent = (const struct message_mapping *)(bytes + at);
        if (sent->size <= sizeof *sent || sent->size > size - at || sent->size % sizeof(uint64_t) ||
            !memchr(sent->path, 0, sent->size - sizeof *sent))
            break;
        struct mapping mapping = {sent->range,  PROT_EXEC,   sent->is_shared, sent->offset,
                                  sent->device, sent->inode, sent->path};
        compare(image, stamp, &mapping, &list);
        at += sent->size;
    }
    replace_list(&image->snapshot, stamp, list);
}

void snapshot_before_change(struct program_image *image, uint64_t stamp, bool is_loading)
{
    struct snapshot *snapshot = &image->snapshot;
    snapshot_refresh(image, false);
    if (!snapshot->is_stale)
        snapshot->since = MAX(snapshot->since, stamp);
    snapshot->due = 0;
    snapshot->has_unloaded |= !is_loading;
    snapshot->expects_change = is_loading && !snapshot->is_stale;
}

void snapshot_free(struct snapshot *snapshot)
{
    rangemap_free(&snapshot->known);
}
