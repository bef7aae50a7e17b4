/* DWARF 5, section 6.2. */
#include "codemap/debug_line.h"

enum { DW_LNS_copy = 1, DW_LNS_advance_pc, DW_LNS_advance_line, DW_LNS_set_file };
enum { DW_LNS_const_add_pc = 8, DW_LNS_fixed_advance_pc };
enum { DW_LNE_end_sequence = 1, DW_LNE_set_address };
enum { DW_LNCT_path = 1, DW_LNCT_directory_index };
enum { DW_FORM_string = 0x08, DW_FORM_udata = 0x0f, DW_FORM_data16 = 0x1e, DW_FORM_line_strp = 0x1f };

struct line_unit {
    struct debug_lines *table;
    struct cursor strings;
    uint16_t version;
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
    const uint8_t *operand_counts;
    struct VEC(const char *) folders;
    size_t first_file; /* in the table */
};

struct line_state {
    uint64_t address, line, file;
    size_t first_row; /* of the sequence */
};

static const char *take_string(struct cursor *cursor)
{
    const uint8_t *text =
        cursor->at ? cursor_take(cursor, strnlen((const char *)cursor->at, cursor->left) + 1) : NULL;
    cursor->failed |= !text;
    return text ? (const char *)text : "";
}

static uint64_t take_signed(struct cursor *cursor)
{
    size_t before = cursor->left;
    uint64_t value = cursor_take_leb(cursor), bits = 7 * (before - cursor->left);
    return bits && bits < 64 && value >> (bits - 1) ? value - (UINT64_C(1) << bits) : value;
}

static void add_file(struct line_unit *unit, struct cursor *header, const char *name, uint64_t folder)
{
    struct line_file file = {
        .folder = *name != '/' && folder < unit->folders.count ? unit->folders.items[folder] : "",
        .name = name};
    header->failed |= vec_push(&unit->table->files, file) != 0;
}

/* Up to version 4 both lists count from 1, and end with an empty name. */
static void take_old_lists(struct line_unit *unit, struct cursor *header)
{
    for (const char *folder = ""; !header->failed && (*folder || !unit->folders.count);
         folder = take_string(header))
        header->failed |= vec_push(&unit->folders, folder) != 0;
    add_file(unit, header, "", 0);
    for (const char *name; *(name = take_string(header));) {
        add_file(unit, header, name, cursor_take_leb(header));
        cursor_take_leb(header); /* its time, */
        cursor_take_leb(header); /* and its size */
    }
}

/* Takes a text or a number, in the forms that LLVM and the GNU assembler use. */
static const char *take_value(const struct line_unit *unit, struct cursor *header, uint64_t form,
                              uint64_t *number)
{
    enum { DIGEST_SIZE = 16 };
    struct cursor strings = unit->strings;
    switch (form) {
    case DW_FORM_string:
        return take_string(header);
    case DW_FORM_line_strp:
        cursor_take(&strings, cursor_get(header, uint32_t));
        return take_string(&strings);
    case DW_FORM_udata:
        *number = cursor_take_leb(header);
        return "";
    default:
        cursor_take(header, form == DW_FORM_data16 ? DIGEST_SIZE : UINT64_MAX);
        return "";
    }
}

static void take_list(struct line_unit *unit, struct cursor *header, bool has_files)
{
    unsigned columns = cursor_get(header, uint8_t);
    struct cursor formats = *header;
    for (unsigned i = 0; i < 2 * columns; i++)
        cursor_take_leb(header);
    for (uint64_t left = cursor_take_leb(header); left && columns && !header->failed; left--) {
        struct cursor format = formats;
        const char *path = "";
        uint64_t folder = 0;
        for (unsigned i = 0; i < columns; i++) {
            uint64_t content = cursor_take_leb(&format), number = 0;
            const char *text = take_value(unit, header, cursor_take_leb(&format), &number);
            path = content == DW_LNCT_path ? text : path;
            folder = content == DW_LNCT_directory_index ? number : folder;
        }
        if (has_files)
            add_file(unit, header, path, folder);
        else
            header->failed |= vec_push(&unit->folders, path) != 0;
    }
}

static bool take_header(struct line_unit *unit, struct cursor *bytes)
{
    unit->version = cursor_get(bytes, uint16_t);
    cursor_take(bytes, unit->version >= 5 ? 2 : 0); /* the sizes of an address and a segment */
    uint32_t size = cursor_get(bytes, uint32_t);
    struct cursor header = cursor_slice(*bytes, 0, size);
    cursor_take(bytes, size);
    unit->instruction_size = cursor_get(&header, uint8_t);
    cursor_take(&header, unit->version >= 4 ? 2 : 1); /* for VLIW machines, and for breakpoints */
    unit->line_base = cursor_get(&header, int8_t);
    unit->line_range = cursor_get(&header, uint8_t);
    unit->opcode_base = cursor_get(&header, uint8_t);
    unit->operand_counts = cursor_take(&header, unit->opcode_base - 1);
    if (unit->version < 5) {
        take_old_lists(unit, &header);
    } else {
        take_list(unit, &header, false);
        take_list(unit, &header, true);
    }
    return unit->version >= 2 && unit->version <= 5 && unit->line_range && !header.failed;
}

/* Of several rows at one address, the last holds. Code with the line 0 counts under the line before it. */
static bool add_row(struct line_unit *unit, const struct line_state *state)
{
    struct debug_lines *table = unit->table;
    if (state->file >= table->files.count - unit->first_file)
        return false;
    if (!state->line || state->line > INT32_MAX || !*table->files.items[unit->first_file + state->file].name)
        return true;
    if (table->rows.count > state->first_row &&
        table->rows.items[table->rows.count - 1].address == state->address)
        table->rows.count--;
    return !vec_push(&table->rows,
                     (struct line_row){state->address, state->line, unit->first_file + state->file});
}

static struct line_state start_sequence(const struct line_unit *unit)
{
    return (struct line_state){.line = 1, .file = 1, .first_row = unit->table->rows.count};
}

static void run_extended(struct line_unit *unit, struct line_state *state, struct cursor *program)
{
    uint64_t size = cursor_take_leb(program);
    struct cursor operation = cursor_slice(*program, 0, size);
    cursor_take(program, size);
    uint8_t opcode = cursor_get(&operation, uint8_t);
    if (opcode == DW_LNE_set_address)
        state->address = cursor_get(&operation, uint64_t);
    if (opcode != DW_LNE_end_sequence)
        return;
    /* A row at the very end is for no instruction, and would pass for the next function's. */
    struct debug_lines *table = unit->table;
    table->rows.count -= table->rows.count > state->first_row &&
                         table->rows.items[table->rows.count - 1].address == state->address;
    *state = start_sequence(unit);
}

static bool run_operation(struct line_unit *unit, struct line_state *state, struct cursor *program)
{
    uint8_t opcode = cursor_get(program, uint8_t);
    if (opcode >= unit->opcode_base) {
        state->address += (uint64_t)(opcode - unit->opcode_base) / unit->line_range * unit->instruction_size;
        state->line += unit->line_base + (opcode - unit->opcode_base) % unit->line_range;
        return add_row(unit, state);
    }
    switch (opcode) {
    case 0:
        run_extended(unit, state, program);
        break;
    case DW_LNS_copy:
        return add_row(unit, state);
    case DW_LNS_advance_pc:
        state->address += cursor_take_leb(program) * unit->instruction_size;
        break;
    case DW_LNS_advance_line:
        state->line += take_signed(program);
        break;
    case DW_LNS_set_file:
        state->file = cursor_take_leb(program);
        break;
    case DW_LNS_const_add_pc:
        state->address +=
            (uint64_t)(UINT8_MAX - unit->opcode_base) / unit->line_range * unit->instruction_size;
        break;
    case DW_LNS_fixed_advance_pc:
        state->address += cursor_get(program, uint16_t);
        break;
    default:
        for (unsigned left = unit->operand_counts[opcode - 1]; left; left--)
            cursor_take_leb(program);
    }
    return !program->failed;
}

void debug_lines_read(struct debug_lines *table, struct cursor section, struct cursor strings)
{
    while (section.left) {
        uint32_t size = cursor_get(&section, uint32_t);
        struct cursor bytes = cursor_slice(section, 0, size);
        cursor_take(&section, size);
        struct line_unit unit = {table, strings, .first_file = table->files.count};
        size_t first_row = table->rows.count;
        bool is_whole = take_header(&unit, &bytes);
        for (struct line_state state = start_sequence(&unit); is_whole && bytes.left;)
            is_whole = run_operation(&unit, &state, &bytes);
        table->rows.count = is_whole ? table->rows.count : first_row;
        vec_free(&unit.folders);
    }
    vec_sort(&table->rows, compare_leading_u64);
}

static bool name_file(struct debug_lines *table, struct line_file *file)
{
    if (file->named_for == table->functions)
        return true;
    file->named_for = table->functions;
    file->place = table->names.count;
    return !bytes_printf(&table->names, "%s%s%s", file->folder, *file->folder ? "/" : "", file->name) &&
           !vec_push(&table->names, '\0');
}

void debug_lines_describe(struct debug_lines *table, struct reported_symbol *symbol)
{
    table->functions++;
    table->lines.count = table->names.count = 0;
    size_t end = vec_first_from(&table->rows, symbol->range.end);
    struct reported_line last = {0};
    for (size_t i = vec_first_from(&table->rows, symbol->range.start); i < end; i++) {
        const struct line_row *row = &table->rows.items[i];
        struct line_file *file = &table->files.items[row->file];
        if (!name_file(table, file))
            return;
        if (row->line == last.line && file->place == last.file)
            continue;
        last = (struct reported_line){row->address - symbol->range.start, row->line, file->place};
        if (vec_push(&table->lines, last))
            return;
    }
    symbol->lines = table->lines.items;
    symbol->line_count = table->lines.count;
    symbol->files = (const char *)table->names.items;
    symbol->files_size = table->names.count;
}

void debug_lines_free(struct debug_lines *table)
{
    vec_free(&table->rows);
    vec_free(&table->files);
    vec_free(&table->lines);
    vec_free(&table->names);
}
