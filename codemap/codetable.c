/* Keeps pieces and waiting loads in step as new code cuts into old. */
#include "codetable.h"

#include "name.h"

struct function *function_new(enum namer namer, const char *name)
{
    struct bytes clean = {0};
    struct function *function = mem_alloc(sizeof *function);
    if (!function || (name && name_clean(&clean, text_of(name)))) {
        mem_free(function);
        return NULL;
    }
    if (!clean.count)
        vec_free(&clean);
    *function = (struct function){
        .name = (char *)clean.items,
        .fingerprint = NO_FINGERPRINT,
        .references = 1,
        .namer = clean.count ? namer : NAMED_BY_SCANNER,
        .is_reported = namer != NAMED_BY_SCANNER,
    };
    return function;
}

struct function *function_hold(struct function *function)
{
    function->references++;
    return function;
}

void function_release(struct function *function)
{
    if (!function || --function->references)
        return;
    if (function->extras) {
        vec_free(&function->extras->parts);
        vec_free(&function->extras->rules);
    }
    mem_free(function->extras);
    mem_free(function->name);
    mem_free(function->hinted);
    mem_free(function);
}

struct function_extras *function_extras(struct function *function)
{
    if (!function->extras)
        function->extras = mem_zalloc(sizeof *function->extras);
    return function->extras;
}

struct load *load_new(struct function *function, struct body body, enum jitdump_role role, uint64_t stamp)
{
    size_t footprint = sizeof(struct load) + body.count * sizeof *body.parts;
    for (size_t i = 0; i < body.count; i++)
        footprint += body.parts[i].size;
    struct load *load = mem_alloc(footprint);
    if (!load)
        return NULL;
    *load = (struct load){.function = function_hold(function),
                          .stamp = stamp,
                          .footprint = footprint,
                          .role = role,
                          .count = body.count};
    uint8_t *bytes = (uint8_t *)&load->parts[body.count];
    for (size_t i = 0; i < body.count; bytes += body.parts[i++].size) {
        load->parts[i] = (struct code){body.parts[i].address, bytes, body.parts[i].size};
        if (body.parts[i].bytes)
            memcpy(bytes, body.parts[i].bytes, body.parts[i].size);
    }
    return load;
}

void load_free(struct load *load)
{
    if (!load)
        return;
    function_release(load->function);
    mem_free(load->lines);
    mem_free(load);
}

static void free_piece(struct piece *piece)
{
    function_release(piece->function);
    mem_free(piece);
}

static int insert_piece(struct codetable *table, struct range range, struct piece model)
{
    struct piece *piece = mem_alloc(sizeof *piece);
    int error = piece ? rangemap_insert(&table->pieces, (struct range_entry){range, {piece}}) : -ENOMEM;
    if (error) {
        mem_free(piece);
        return error;
    }
    *piece = model;
    function_hold(piece->function);
    return 0;
}

static int enqueue(struct codetable *table, struct load *load)
{
    if (vec_push(&table->waiting, load)) {
        load_free(load);
        return -ENOMEM;
    }
    load->serial = ++table->serial;
    table->waiting_bytes += load->footprint;
    return 0;
}

/* What is left of `piece`, which had `whole`, at `left`. */
static struct piece remnant(struct piece piece, struct range whole, struct range left)
{
    if (left.start != whole.start) {
        piece.index = 0;
        piece.role = JITDUMP_ADDITION;
    }
    if (left.end != whole.end)
        piece.tail = 0;
    return piece;
}

/* Takes `cut` out of the entry's piece. */
static void cut_piece(struct codetable *table, struct range_entry entry, struct range cut)
{
    struct piece *piece = entry.pointer;
    const struct range sides[] = {{entry.range.start, cut.start}, {cut.end, entry.range.end}};
    rangemap_remove(&table->pieces, entry.range.start);
    for (size_t i = 0; i < COUNT_OF(sides); i++)
        if (sides[i].start < sides[i].end)
            insert_piece(table, sides[i], remnant(*piece, entry.range, sides[i]));
    free_piece(piece);
}

static struct code *part_at(struct load *load, struct range range)
{
    for (size_t i = 0; i < load->count; i++)
        if (load->parts[i].address == range.start && load->parts[i].size == range_size(range))
            return &load->parts[i];
    return NULL;
}

static struct code slice(struct code code, struct range range)
{
    return (struct code){range.start, code.bytes + (range.start - code.address), range_size(range)};
}

/* Gives the piece at `side` a load of its own. What the scanner took for one function was several. */
static void split_off(struct codetable *table, const struct load *old, struct code side, bool is_entry)
{
    struct piece *piece = codetable_exact(table, code_range(side));
    bool guessed = !old->function->is_reported && !old->function->name;
    struct function *function = guessed ? function_new(NAMED_BY_SCANNER, NULL) : function_hold(old->function);
    enum jitdump_role role = is_entry && guessed ? JITDUMP_ENTRY : JITDUMP_ADDITION;
    struct load *load = function ? load_new(function, (struct body){&side, 1}, role, old->stamp) : NULL;
    function_release(function);
    if (!piece || !load) {
        load_free(load);
        load = NULL;
    } else if (enqueue(table, load)) {
        load = NULL;
    }
    if (!piece)
        return;
    piece->load = load;
    if (!load)
        return;
    load->again = old->again;
    load->due = old->due;
    load->origin = old->origin;
    function_release(piece->function);
    piece->function = function_hold(load->function);
    piece->role = role;
}

/* Takes `cut` out of a part that waits. The larger side stays in the load, so that no byte is copied often.
 */
static void cut_load(struct codetable *table, struct load *load, struct code *part, struct range cut)
{
    struct range whole = code_range(*part), lower = {whole.start, cut.start}, upper = {cut.end, whole.end};
    bool is_entry = part == load->parts && load->role == JITDUMP_ENTRY;
    bool lower_stays = range_size(lower) >= range_size(upper);
    struct range leaving = lower_stays ? upper : lower;
    if (range_size(leaving))
        split_off(table, load, slice(*part, leaving), is_entry && !lower_stays);
    *part = slice(*part, lower_stays ? lower : upper);
    if (is_entry && (!lower_stays || !part->size))
        load->role = JITDUMP_ADDITION;
    load->line_count = load->moved_index = 0;
}

static void make_way(struct codetable *table, struct load *load, struct range range)
{
    for (const struct range_entry *found; (found = rangemap_overlap(&table->pieces, range));) {
        struct range_entry entry = *found;
        struct piece old = *(struct piece *)entry.pointer;
        struct range cut = range_clip(entry.range, range);
        struct code *replaced = old.load && old.stamp >= load->stamp ? part_at(old.load, entry.range) : NULL;
        cut_piece(table, entry, cut);
        if (replaced)
            cut_load(table, old.load, replaced, cut);
        table->has_dead |= old.stamp < load->stamp;
        if (old.stamp > load->stamp)
            load->again = MAX(load->again, old.stamp);
    }
}

int codetable_add(struct codetable *table, struct load *load)
{
    int error = enqueue(table, load);
    if (error)
        return error;
    for (size_t i = 0; i < load->count; i++)
        make_way(table, load, code_range(load->parts[i]));
    struct piece piece = {.function = load->function, .load = load, .stamp = MAX(load->stamp, load->again)};
    for (size_t i = 0; i < load->count; i++) {
        piece.role = i && load->role == JITDUMP_ENTRY ? JITDUMP_PART : load->role;
        if (insert_piece(table, code_range(load->parts[i]), piece) == -ENOMEM)
            error = -ENOMEM;
    }
    return error;
}

void codetable_erase(struct codetable *table, struct range range)
{
    for (const struct range_entry *entry; (entry = rangemap_overlap(&table->pieces, range));) {
        table->has_dead = true;
        table->erased_stamp = MAX(table->erased_stamp, ((struct piece *)entry->pointer)->stamp);
        cut_piece(table, *entry, range_clip(entry->range, range));
    }
}

static uint64_t last_stamp(const struct load *load)
{
    return MAX(load->stamp, load->again);
}

static int compare_loads(const void *first, const void *second)
{
    const struct load *a = *(struct load *const *)first, *b = *(struct load *const *)second;
    if (last_stamp(a) != last_stamp(b))
        return last_stamp(a) < last_stamp(b) ? -1 : 1;
    return (a->serial > b->serial) - (a->serial < b->serial);
}

uint64_t codetable_take(struct codetable *table, uint64_t now, uint64_t delay, uint64_t stamp,
                        struct loads *out)
{
    uint64_t first_due = NEVER;
    vec_each (load, &table->waiting) {
        if (!(*load)->due && now)
            (*load)->due = now + delay;
        first_due = MIN(first_due, (*load)->due ?: NEVER);
    }
    /* samply applies records in file order, so older code goes along whether it is due or not. */
    vec_each (load, &table->waiting)
        if (first_due <= now && (*load)->due <= now + delay / 2)
            stamp = MAX(stamp, last_stamp(*load) + 1);
    if (!stamp)
        return first_due;

    vec_sort(&table->waiting, compare_loads);
    size_t count = 0;
    while (count < table->waiting.count && last_stamp(table->waiting.items[count]) < stamp)
        count++;
    if (count == table->waiting.count) {
        *out = table->waiting;
        table->waiting = (struct loads){0};
    } else if (!vec_append(out, table->waiting.items, count)) {
        table->waiting.count -= count;
        memmove(table->waiting.items, table->waiting.items + count,
                table->waiting.count * sizeof *out->items);
    }
    vec_each (load, out)
        table->waiting_bytes -= (*load)->footprint;
    first_due = NEVER;
    vec_each (load, &table->waiting)
        first_due = MIN(first_due, (*load)->due ?: NEVER);
    return first_due;
}

void codetable_written(struct codetable *table, const struct load *load, struct range part,
                       struct piece written)
{
    rangemap_each (entry, &table->pieces, part) {
        struct piece *piece = entry->pointer;
        if (piece->load != load)
            continue;
        written.function = piece->function;
        written.stamp = piece->stamp;
        written.role = piece->role;
        written.version = piece->function->version;
        *piece = remnant(written, part, entry->range);
    }
}

void codetable_free(struct codetable *table)
{
    rangemap_each (entry, &table->pieces, ALL_ADDRESSES)
        free_piece(entry->pointer);
    rangemap_free(&table->pieces);
    vec_each (load, &table->waiting)
        load_free(*load);
    vec_free(&table->waiting);
}

struct piece *codetable_exact(const struct codetable *table, struct range range)
{
    const struct range_entry *entry = rangemap_at(&table->pieces, range.start);
    return entry && entry->range.start == range.start && entry->range.end == range.end ? entry->pointer
                                                                                       : NULL;
}
