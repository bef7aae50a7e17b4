/* The layout is that of rpython/jit/backend/llsupport/src/codemap.c. Each node is checked against it. */
#include "runtimes/pypy/code_map.h"

/* PyPy frees traces that it has not used for long. Each check of that is two system calls. */
#define TRUSTED_TIME (100 * MILLISECOND)

enum { LEVELS = 8, LONGEST_SEARCH = 1024, MOST_WORDS = 1 << 20 };

struct skip_node {
    uint64_t start, details; /* both 0 in the head */
    uint64_t next[LEVELS];   /* as many as lie before the details */
};

struct trace_details {
    uint32_t code_size, word_count;
    uint64_t calls;
};

/* Calls that are inlined into it follow it. */
struct inlined_call {
    uint64_t id, start, end;
    uint64_t next_word; /* of the call after those */
};

struct known_trace {
    uint64_t node, checked;
    struct trace_details details;
    size_t count;
    struct inlined_call calls[];
};

static bool read_node(struct target *target, uint64_t address, struct skip_node *node)
{
    size_t size = target_read(target, address, node, sizeof *node);
    uint64_t used = node->details - address;
    return size > offsetof(struct skip_node, next) && used > offsetof(struct skip_node, next) && used <= size;
}

/* Finds the node of the last trace that starts at or before `address`. */
static uint64_t search_before(struct target *target, uint64_t head, uint64_t address, struct range *range,
                              struct trace_details *details)
{
    struct skip_node node, next = {0};
    if (!target_read_all(target, head, &node, sizeof node))
        return 0;
    uint64_t found = 0;
    for (int level = LEVELS - 1, left = LONGEST_SEARCH; level >= 0 && left; left--) {
        if (node.next[level] && read_node(target, node.next[level], &next) && next.start <= address) {
            found = node.next[level];
            node = next;
        } else {
            level--;
        }
    }
    if (!found || !target_read_all(target, node.details, details, sizeof *details))
        return 0;
    *range = (struct range){node.start, node.start + details->code_size};
    return details->word_count <= MOST_WORDS ? found : 0;
}

/* The same if it holds `address`. */
static uint64_t search(struct target *target, uint64_t head, uint64_t address, struct range *range,
                       struct trace_details *details)
{
    uint64_t node = search_before(target, head, address, range, details);
    return node && range_holds(*range, address) ? node : 0;
}

bool code_map_trace_before(const struct code_map *map, uint64_t end, struct range *trace, uint64_t *id)
{
    struct trace_details details;
    if (!search_before(map->target, map->head, end - 1, trace, &details))
        return false;
    *id = details.word_count ? target_get(map->target, uint64_t, details.calls) : 0;
    return true;
}

/* Its links are pointers, and only the upper levels may be empty. */
static bool can_be_head(const struct skip_node *node)
{
    for (size_t level = 0; level < LEVELS; level++) {
        uint64_t next = node->next[level];
        if (next &&
            (next <= UINT16_MAX || next >> 47 || next % sizeof next || (level && !node->next[level - 1])))
            return false;
    }
    return !node->start && !node->details && node->next[0];
}

bool code_map_find_head(struct code_map *map, struct code data, uint64_t address)
{
    struct skip_node head;
    struct range range;
    struct trace_details details;
    for (size_t at = 0; !map->head && at + sizeof head <= data.size; at += sizeof(uint64_t)) {
        memcpy(&head, data.bytes + at, sizeof head);
        if (can_be_head(&head) && search(map->target, data.address + at, address, &range, &details))
            map->head = data.address + at;
    }
    return map->head;
}

static bool is_current(struct target *target, const struct range_entry *entry, uint64_t stamp)
{
    struct known_trace *trace = entry->pointer;
    if (stamp < trace->checked + TRUSTED_TIME)
        return true;
    trace->checked = stamp;
    struct skip_node node = {0};
    struct trace_details details;
    if (read_node(target, trace->node, &node) &&
        target_read_all(target, node.details, &details, sizeof details))
        return node.start == entry->range.start && !memcmp(&details, &trace->details, sizeof details);
    /* A process that is gone has freed nothing that we could see. */
    return !target_read_all(target, entry->range.start, &details, sizeof details);
}

static void forget(struct code_map *map, struct range range)
{
    for (struct range_entry *old; (old = rangemap_overlap(&map->traces, range));) {
        mem_free(old->pointer);
        rangemap_remove(&map->traces, old->range.start);
    }
}

static const struct range_entry *trace_at(struct code_map *map, uint64_t address, uint64_t stamp)
{
    const struct range_entry *entry = rangemap_at(&map->traces, address);
    if (entry && is_current(map->target, entry, stamp))
        return entry;
    struct range range = {address, address + 1};
    forget(map, range);
    struct trace_details details;
    uint64_t node = search(map->target, map->head, address, &range, &details);
    if (!node)
        return NULL;
    size_t size = details.word_count * sizeof(uint64_t);
    struct known_trace *trace = mem_alloc(sizeof *trace + size);
    forget(map, range);
    if (!trace || !target_read_all(map->target, details.calls, trace->calls, size) ||
        rangemap_insert(&map->traces, (struct range_entry){range, .pointer = trace})) {
        mem_free(trace);
        return NULL;
    }
    *trace = (struct known_trace){node, stamp, details, size / sizeof *trace->calls};
    return rangemap_at(&map->traces, address);
}

size_t code_map_look_up(struct code_map *map, uint64_t address, uint64_t stamp, uint64_t *ids, size_t room)
{
    const struct range_entry *entry = trace_at(map, address, stamp);
    if (!entry)
        return 0;
    const struct known_trace *trace = entry->pointer;
    uint64_t offset = address - entry->range.start;
    size_t count = 0;
    for (size_t i = 0; i < trace->count && trace->calls[i].start <= offset && count < room;) {
        const struct inlined_call *call = &trace->calls[i];
        /* The traces of regular expressions and of some built-in loops have the id 0. */
        if (offset < call->end && call->id)
            ids[count++] = call->id;
        i = offset < call->end ? i + 1 : MAX(i + 1, call->next_word / (sizeof *call / sizeof(uint64_t)));
    }
    return count;
}

void code_map_free(struct code_map *map)
{
    forget(map, ALL_ADDRESSES);
    rangemap_free(&map->traces);
}
