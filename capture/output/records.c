/* Turns the table's loads into records of the dump and lines of the map. */
#include "capture/output/state.h"

/* Bytes of loads that may wait. Runtimes that load megabytes at once would otherwise have them twice. */
enum { WAITING_LIMIT = 512 * 1024 };

struct load *records_load(struct output_state *output, struct function *function, struct body body,
                          enum jitdump_role role, uint64_t stamp)
{
    struct load *load = function ? load_new(function, body, role, stamp) : NULL;
    for (size_t i = 0; load && i < body.count; i++)
        if (!body.parts[i].bytes)
            tracker_read(output->tracker, code_range(body.parts[i]), (uint8_t *)load->parts[i].bytes);
    return load;
}

/* The parts of the function of `piece`, with no bytes, if it has several and all are still written. */
static struct code *whole_body(const struct codetable *table, const struct piece *piece, size_t *count)
{
    const struct function_extras *extras = piece->function->extras;
    if (!extras || !extras->parts.count || piece->role == JITDUMP_ADDITION)
        return NULL;
    struct code *parts = mem_alloc(extras->parts.count * sizeof *parts);
    for (size_t i = 0; parts && i < extras->parts.count; i++) {
        struct range range = extras->parts.items[i];
        const struct piece *part = codetable_exact(table, range);
        if (!part || part->function != piece->function || part->load) {
            mem_free(parts);
            return NULL;
        }
        parts[i] = (struct code){range.start, NULL, range_size(range)};
    }
    *count = parts ? extras->parts.count : *count;
    return parts;
}

/* A load for the written `piece` at `range`, or for its whole function if it is a part of that. */
static struct load *renewal(struct output_state *output, const struct piece *piece, struct range range)
{
    struct code alone = {range.start, NULL, range_size(range)};
    struct body body = {&alone, 1};
    struct code *parts = whole_body(&output->table, piece, &body.count);
    if (parts)
        body.parts = parts;
    enum jitdump_role role = parts || piece->role == JITDUMP_ENTRY ? JITDUMP_ENTRY : JITDUMP_ADDITION;
    struct load *load = records_load(output, piece->function, body, role, piece->stamp);
    mem_free(parts);
    return load;
}

void records_renew(struct output_state *output, struct range range)
{
    const struct piece *piece = codetable_exact(&output->table, range);
    if (piece && !piece->load)
        records_add(output, renewal(output, piece, range));
}

/* New code may lie where perf reads the unwind tables of the code before it, which must then do without. */
static void clear_tables(struct output_state *output, struct load *load, struct range range)
{
    const struct range_entry *before = rangemap_before(&output->table.pieces, range.start);
    const struct piece *piece = before ? before->pointer : NULL;
    if (!piece || before->range.end > range.start || before->range.end + piece->tail <= range.start)
        return;
    if (piece->stamp > load->stamp)
        load->again = MAX(load->again, piece->stamp);
    struct load *bare = renewal(output, piece, before->range);
    if (bare)
        codetable_add(&output->table, bare);
}

void records_add(struct output_state *output, struct load *load)
{
    if (!load)
        return;
    for (size_t i = 0; i < load->count; i++)
        clear_tables(output, load, code_range(load->parts[i]));
    codetable_add(&output->table, load);
    if (output->table.waiting_bytes > WAITING_LIMIT)
        records_write(output, 0, NEVER);
}

static int put_lines(struct dump *dump, struct load *load, uint64_t stamp, uint64_t address)
{
    for (size_t i = 0; i < load->line_count; i++)
        load->lines[i].address += address;
    return jitdump_put_debug(&dump->batch, stamp, address, load->lines, load->line_count);
}

static int put_load(struct output_state *output, struct load *load, struct body body, size_t part,
                    const char *name, struct piece *written)
{
    struct dump *dump = &output->dump;
    struct code code = body.parts[part];
    uint64_t stamp = dump_stamp(dump, load->stamp);
    if (load->moved_index)
        return dump_move(dump, stamp, written->index = load->moved_index, load->moved_from, code_range(code));

    struct placement place = frames_put(output, load, body, part, stamp);
    enum jitdump_role role = part && load->role == JITDUMP_ENTRY ? JITDUMP_PART : load->role;
    int error = load->line_count ? put_lines(dump, load, stamp, place.address) : 0;
    if (!error)
        error = dump_load(dump, stamp, (struct code){place.address, code.bytes, code.size}, name, role,
                          &written->index);
    if (!error && place.address != code.address)
        error = dump_move(dump, stamp, written->index, place.address, code_range(code));
    written->tail = place.tail;
    written->has_tables = place.has_tables;
    return error;
}

static struct piece dump_part(struct output_state *output, struct load *load, struct body body, size_t part,
                              const char *name)
{
    struct dump *dump = &output->dump;
    struct range range = code_range(body.parts[part]);
    struct piece written = {0};
    int error = dump->capped ? 0 : put_load(output, load, body, part, name, &written);
    if (!error && load->again > load->stamp)
        error = dump_move(dump, dump_stamp(dump, load->again), written.index, range.start, range);
    if (!error)
        error = repair_replay(output, written.index, range, load->stamp);
    return dump_commit(dump, error, dump_stamp(dump, load->stamp), range) ? written : (struct piece){0};
}

static void remember_parts(struct function *function, struct body body)
{
    struct function_extras *extras = function_extras(function);
    if (!extras)
        return;
    extras->parts.count = 0;
    for (size_t i = 0; i < body.count; i++)
        if (vec_push(&extras->parts, code_range(body.parts[i])))
            vec_free(&extras->parts);
}

static void write_load(struct output_state *output, struct load *load)
{
    struct body body = {load->parts, 0};
    for (size_t i = 0; i < load->count; i++)
        if (load->parts[i].size)
            load->parts[body.count++] = load->parts[i];
    if (!body.count)
        return;
    if (body.count > 1 && load->role == JITDUMP_ENTRY)
        remember_parts(load->function, body);
    const char *name = naming_choose(output, load, body);
    if (load->moved_version != load->function->version)
        load->moved_index = 0;
    for (size_t i = 0; i < body.count; i++) {
        struct piece written = output->dump.file ? dump_part(output, load, body, i, name) : (struct piece){0};
        codetable_written(&output->table, load, code_range(body.parts[i]), written);
        map_add(&output->map, code_range(body.parts[i]), name);
    }
}

uint64_t records_write(struct output_state *output, uint64_t now, uint64_t stamp)
{
    struct loads loads = {0};
    uint64_t due = codetable_take(&output->table, now, OUTPUT_TIMEOUT, stamp, &loads);
    vec_each (load, &loads) {
        write_load(output, *load);
        load_free(*load);
    }
    vec_free(&loads);
    return due;
}
