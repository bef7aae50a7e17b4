/* A part's unwind record and lines come before its load, and the moves that place it after. */
#include "capture/output/emit.h"

static int put_lines(struct dump *dump, struct load *load, uint64_t stamp, uint64_t address)
{
    for (size_t i = 0; i < load->line_count; i++)
        load->lines[i].address += address;
    return jitdump_put_debug(&dump->batch, stamp, address, load->lines, load->line_count);
}

static int put_load(struct emitter *emitter, struct load *load, struct body body, size_t part,
                    const char *name, struct piece *written)
{
    struct dump *dump = &emitter->records->dump;
    struct code code = body.parts[part];
    uint64_t stamp = dump_stamp(dump, load->stamp);
    if (load->moved_index)
        return dump_move(dump, stamp, written->index = load->moved_index, load->moved_from, code_range(code));

    struct table_place place = unwind_tables_put(emitter->unwind, load, body, part, stamp);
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

static struct piece dump_part(struct emitter *emitter, struct load *load, struct body body, size_t part,
                              const char *name)
{
    struct dump *dump = &emitter->records->dump;
    struct range range = code_range(body.parts[part]);
    struct piece written = {0};
    int error = dump->capped ? 0 : put_load(emitter, load, body, part, name, &written);
    if (!error && load->again > load->stamp)
        error = dump_move(dump, dump_stamp(dump, load->again), written.index, range.start, range);
    if (!error)
        error = repair_replay(emitter->repairs, written.index, range, load->stamp);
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

void emit_load(void *context, struct load *load)
{
    struct emitter *emitter = context;
    struct body body = {load->parts, 0};
    for (size_t i = 0; i < load->count; i++)
        if (load->parts[i].size)
            load->parts[body.count++] = load->parts[i];
    if (!body.count)
        return;
    if (body.count > 1 && load->role == JITDUMP_ENTRY)
        remember_parts(load->function, body);
    const char *name = naming_choose(emitter->naming, load, body);
    if (load->moved_version != load->function->version)
        load->moved_index = 0;
    for (size_t i = 0; i < body.count; i++) {
        struct piece written =
            emitter->records->dump.file ? dump_part(emitter, load, body, i, name) : (struct piece){0};
        codetable_written(&emitter->records->table, load, code_range(body.parts[i]), written);
        map_add(&emitter->records->map, code_range(body.parts[i]), name);
    }
}
