/* Appends jitdump records to a buffer. Room is made first, so that a record is whole or absent. */
#include "jitdump_layout.h"

/* For bytes that `begin` made room for. NULL stands for zeros. */
static void put(struct bytes *out, const void *bytes, size_t size)
{
    if (bytes)
        memcpy(out->items + out->count, bytes, size);
    else
        memset(out->items + out->count, 0, size);
    out->count += size;
}

/* Starts a record with its fixed `body`, and makes room for `tail_size` more bytes. */
static int begin(struct bytes *out, uint32_t kind, uint64_t stamp, const void *body, size_t body_size,
                 size_t tail_size)
{
    if (tail_size > UINT32_MAX - JITDUMP_PREFIX_SIZE - body_size)
        return -E2BIG;
    struct record_prefix prefix = {kind, JITDUMP_PREFIX_SIZE + body_size + tail_size, stamp};
    if (vec_reserve(out, prefix.size))
        return -ENOMEM;
    put(out, &prefix, sizeof prefix);
    put(out, body, body_size);
    return 0;
}

int jitdump_put_header(struct bytes *out, const struct jitdump_header *header)
{
    struct file_header raw = {
        .magic = JITDUMP_MAGIC,
        .version = JITDUMP_VERSION,
        .size = sizeof raw,
        .machine = header->machine,
        .mark = header->ours ? JITDUMP_OUR_MARK : 0,
        .pid = header->pid,
        .stamp = header->stamp,
        .flags = header->tsc ? JITDUMP_FLAG_TSC : 0,
    };
    return vec_append(out, &raw, sizeof raw);
}

int jitdump_put_load(struct bytes *out, uint64_t stamp, const struct jitdump_load *load)
{
    struct code code = load->code;
    struct load_body body = {load->pid, load->tid, code.address, code.address, code.size, load->index};
    size_t name_size = strlen(load->name) + 1;
    int error = begin(out, JITDUMP_LOAD, stamp, &body, sizeof body, name_size + code.size);
    if (error)
        return error;
    put(out, load->name, name_size);
    put(out, code.bytes, code.size);
    return 0;
}

int jitdump_put_move(struct bytes *out, uint64_t stamp, const struct jitdump_move *move)
{
    struct move_body body = {move->pid, move->tid, move->to, move->from, move->to, move->size, move->index};
    return begin(out, JITDUMP_MOVE, stamp, &body, sizeof body, 0);
}

int jitdump_put_debug(struct bytes *out, uint64_t stamp, uint64_t address, const struct jitdump_line *lines,
                      size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += sizeof(struct debug_entry) + strlen(lines[i].file) + 1;
    struct debug_body body = {address, count};
    int error = begin(out, JITDUMP_DEBUG, stamp, &body, sizeof body, size);
    for (size_t i = 0; !error && i < count; i++) {
        put(out, &(struct debug_entry){lines[i].address, lines[i].line, 0}, sizeof(struct debug_entry));
        put(out, lines[i].file, strlen(lines[i].file) + 1);
    }
    return error;
}

int jitdump_put_unwind(struct bytes *out, uint64_t stamp, const struct jitdump_unwind *unwind)
{
    struct unwind_body body = {unwind->size, unwind->header_size, unwind->mapped_size};
    int error = begin(out, JITDUMP_UNWIND, stamp, &body, sizeof body, unwind->size);
    if (!error)
        put(out, unwind->tables, unwind->size);
    return error;
}

int jitdump_put_note(struct bytes *out, uint64_t stamp, const struct jitdump_note *note)
{
    int error = begin(out, JITDUMP_NOTE, stamp, note->runtime, strlen(note->runtime) + 1, note->size);
    if (!error)
        put(out, note->bytes, note->size);
    return error;
}

int jitdump_put_gap(struct bytes *out, uint32_t size)
{
    struct record_prefix prefix = {JITDUMP_GAP, size, 0};
    return vec_append(out, &prefix, sizeof prefix);
}

int jitdump_put_close(struct bytes *out, uint64_t stamp)
{
    return begin(out, JITDUMP_CLOSE, stamp, NULL, 0, 0);
}
