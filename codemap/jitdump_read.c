/* Reads anyone's jitdump, and trusts none of its sizes. */
#include "jitdump_layout.h"

#include "cursor.h"

static bool take(struct cursor *rest, void *out, size_t size)
{
    cursor_copy(rest, out, size);
    return !rest->failed;
}

static bool take_string(struct cursor *rest, const char **string)
{
    const uint8_t *end = memchr(rest->at, '\0', rest->left);
    return end && (*string = (const char *)cursor_take(rest, end + 1 - rest->at));
}

long jitdump_read_header(const uint8_t *bytes, size_t size, struct jitdump_header *header)
{
    struct file_header raw;
    if (!take(&(struct cursor){.at = bytes, .left = size}, &raw.magic, sizeof raw.magic))
        return 0;
    if (raw.magic != JITDUMP_MAGIC)
        return raw.magic == __builtin_bswap32(JITDUMP_MAGIC) ? -ENOTSUP : -EBADMSG;
    if (!take(&(struct cursor){.at = bytes, .left = size}, &raw, sizeof raw))
        return 0;
    if (raw.version > JITDUMP_VERSION)
        return -ENOTSUP;
    if (raw.size < sizeof raw)
        return -EBADMSG;
    *header = (struct jitdump_header){raw.machine, raw.pid, raw.stamp, raw.flags & JITDUMP_FLAG_TSC,
                                      raw.mark == JITDUMP_OUR_MARK};
    return raw.size <= size ? (long)raw.size : 0;
}

static bool read_load(struct cursor rest, struct jitdump_load *load)
{
    struct load_body raw;
    if (!take(&rest, &raw, sizeof raw) || !take_string(&rest, &load->name) || raw.size > rest.left ||
        raw.address + raw.size < raw.address)
        return false;
    load->pid = raw.pid;
    load->tid = raw.tid;
    load->index = raw.index;
    /* As in perf, the code is the record's tail: some writers pad the name. */
    load->code = (struct code){raw.address, rest.at + rest.left - raw.size, raw.size};
    return true;
}

static bool read_move(struct cursor rest, struct jitdump_move *move)
{
    struct move_body raw;
    if (!take(&rest, &raw, sizeof raw) || MAX(raw.from, raw.to) > UINT64_MAX - raw.size)
        return false;
    *move = (struct jitdump_move){raw.pid, raw.tid, raw.index, raw.from, raw.to, raw.size};
    return true;
}

static bool read_debug(struct cursor rest, struct jitdump_debug *debug)
{
    struct debug_body raw;
    if (!take(&rest, &raw, sizeof raw) || raw.count > rest.left / (sizeof(struct debug_entry) + 1))
        return false;
    *debug = (struct jitdump_debug){raw.address, raw.count, rest.at, rest.left};
    return true;
}

static bool read_unwind(struct cursor rest, struct jitdump_unwind *unwind)
{
    struct unwind_body raw;
    if (!take(&rest, &raw, sizeof raw) || raw.size > rest.left || raw.header_size > raw.size)
        return false;
    *unwind = (struct jitdump_unwind){rest.at, raw.size, raw.header_size, raw.mapped_size};
    return true;
}

static bool read_note(struct cursor rest, struct jitdump_note *note)
{
    if (!take_string(&rest, &note->runtime))
        return false;
    note->bytes = rest.at;
    note->size = rest.left;
    return true;
}

static bool read_body(struct cursor body, struct jitdump_record *record)
{
    switch (record->kind) {
    case JITDUMP_LOAD:
        return read_load(body, &record->load);
    case JITDUMP_MOVE:
        return read_move(body, &record->move);
    case JITDUMP_DEBUG:
        return read_debug(body, &record->debug);
    case JITDUMP_UNWIND:
        return read_unwind(body, &record->unwind);
    case JITDUMP_NOTE:
        return read_note(body, &record->note);
    default:
        return true;
    }
}

long jitdump_read_record(const uint8_t *bytes, size_t size, struct jitdump_record *record)
{
    struct cursor rest = {.at = bytes, .left = size};
    struct record_prefix prefix;
    if (!take(&rest, &prefix, sizeof prefix) || prefix.size > size || (!prefix.kind && !prefix.size))
        return 0;
    if (prefix.size < sizeof prefix)
        return -EBADMSG;
    *record = (struct jitdump_record){.kind = prefix.kind, .stamp = prefix.stamp};
    rest.left = prefix.size - sizeof prefix;
    return read_body(rest, record) ? (long)prefix.size : -EBADMSG;
}

bool jitdump_next_line(struct jitdump_debug *debug, struct jitdump_line *line)
{
    struct cursor rest = {.at = debug->entries, .left = debug->size};
    struct debug_entry raw;
    if (!debug->count || !take(&rest, &raw, sizeof raw) || !take_string(&rest, &line->file))
        return false;
    line->address = raw.address;
    line->line = raw.line;
    *debug = (struct jitdump_debug){debug->address, debug->count - 1, rest.at, rest.left};
    return true;
}
