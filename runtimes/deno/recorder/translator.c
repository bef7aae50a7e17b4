/* A function's code is three lines: "code-creation", the lines of its script if that is new, and
 * "code-source-info". */
#include "runtimes/deno/recorder/translator.h"

#include "runtimes/deno/log_line.h"
#include "runtimes/deno/notes.h"
#include "runtimes/v8/positions.h"
#include "runtimes/v8/recorder/draft.h"

enum { FLAG_BITS = 1 }; /* in the tables that we write */

struct logged_isolate {
    struct logged_code code;
    struct bytes line_lengths;
};

struct translation {
    struct log_translator *translator;
    struct v8_catalog *catalog;
    struct deno_note head;
    struct logged_isolate *isolate;
};

static struct bytes *begin(const struct translation *work, enum v8_message_kind kind, const void *head,
                           size_t size)
{
    v8_draft_begin(&work->translator->message, kind, head, size);
    return &work->translator->message;
}

static void send(const struct translation *work)
{
    v8_draft_deliver(&work->translator->message, work->catalog);
}

/* A handler's name is "Add" or "Add.Wide" here, and "AddHandler" or "AddWideHandler" as a symbol. */
static void send_builtin(const struct translation *work, const struct logged_code *code)
{
    char name[sizeof code->name + sizeof "Handler"], *end = name;
    for (const char *at = code->name; *at; at++)
        if (*at != '.')
            *end++ = *at;
    end = stpcpy(end, strncmp(code->name, "BytecodeHandler:", 16) == 0 ? "Handler" : "");
    v8_draft_put_part(begin(work, V8_BUILTIN_MESSAGE, &code->range, sizeof code->range), name, end - name);
    send(work);
}

/* The decoder's first length is where the first line ends. */
static void add_lines(struct bytes *lengths, struct text fields)
{
    log_next_field(&fields);
    while (fields.size)
        v8_draft_put_number(lengths, log_next_number(&fields) - !lengths->count);
}

static struct v8_script_key send_script(const struct translation *work, uint32_t id)
{
    struct v8_script_message head = {.key = {work->head.isolate << 32 | id, .identity = 1}};
    struct bytes *lengths = &work->isolate->line_lengths;
    if (lengths->count) {
        vec_append(begin(work, V8_SCRIPT_MESSAGE, &head, sizeof head), lengths->items, lengths->count);
        send(work);
    }
    vec_free(lengths);
    return head.key;
}

static bool take_letter(struct text *rest, char letter)
{
    bool has_it = rest->size && *rest->at == letter;
    *rest = (struct text){rest->at + has_it, rest->size - has_it};
    return has_it;
}

/* "O" and the place in the script, then in inlined code "I" and the inlining id. */
static uint64_t take_position(struct text *rest)
{
    struct v8_position position = {-1, -1};
    if (take_letter(rest, 'O') && take_letter(rest, '-'))
        log_take_number(rest);
    else
        position.in_script = (uint32_t)log_take_number(rest);
    if (take_letter(rest, 'I'))
        position.inlining_id = (uint16_t)log_take_number(rest);
    return v8_position_pack(position);
}

/* Each entry is "C", an offset in the code, and a position. A function's entry has the offset -1. */
static void put_positions(struct bytes *message, struct text entries)
{
    struct bytes table = {0};
    int64_t last_offset = -1;
    for (uint64_t last = 0; take_letter(&entries, 'C');) {
        bool is_entry = take_letter(&entries, '-');
        uint32_t number = log_take_number(&entries);
        int64_t offset = MAX(is_entry ? -1 : (int64_t)number, last_offset);
        uint64_t position = take_position(&entries), step = position - last;
        v8_draft_put_number(&table, (uint64_t)(offset - last_offset) << FLAG_BITS);
        v8_draft_put_number(&table, step << 1 ^ -(step >> 63));
        last_offset = offset;
        last = position;
    }
    v8_draft_put_part(message, table.items, table.count);
    vec_free(&table);
}

/* The tagged object, or 0. */
static uint64_t bytecode_of(const struct translation *work, uint64_t function)
{
    const struct hashmap_entry *entry = hashmap_find(&work->translator->bytecodes, function);
    return entry && work->head.bytecode_offset ? entry->number - work->head.bytecode_offset : 0;
}

/* Each call is "F", an index among the functions unless it is the code's own, and a position. Each of the
 * functions is "S" and its address. */
static void put_inlined_calls(const struct translation *work, struct bytes *message, struct text calls,
                              struct text listed)
{
    struct VEC(uint64_t) functions = {0};
    while (take_letter(&listed, 'S'))
        vec_push(&functions, log_take_number(&listed));
    while (take_letter(&calls, 'F')) {
        bool is_own = calls.size && *calls.at == 'O';
        uint64_t index = log_take_number(&calls);
        uint64_t function = is_own                    ? work->isolate->code.function
                            : index < functions.count ? functions.items[index]
                                                      : 0;
        struct v8_inlined_call call = {take_position(&calls), bytecode_of(work, function)};
        vec_append(message, &call, sizeof call);
    }
    vec_free(&functions);
}

static void link_bytecode(struct log_translator *translator, uint64_t function, uint64_t bytecode)
{
    hashmap_put(&translator->bytecodes, (struct hashmap_entry){function, .number = bytecode});
    hashmap_put(&translator->functions, (struct hashmap_entry){bytecode, .number = function});
}

/* The log lacks the bytecode that came with Deno's snapshot. A record at an address that no object has stands
 * in for it, so that such a function has lines, and a name where it is inlined. */
static void invent_bytecode(const struct translation *work, struct v8_script_key script)
{
    const struct logged_code *code = &work->isolate->code;
    uint64_t object = UINT64_C(1) << 62 | ++work->translator->invented;
    link_bytecode(work->translator, code->function, object + work->head.bytecode_offset);
    struct v8_bytecode_message head = {object, {object, object + 1}, script, V8_UNKNOWN_LENGTH, FLAG_BITS};
    struct bytes *message = begin(work, V8_BYTECODE_MESSAGE, &head, sizeof head);
    v8_draft_put_part(message, code->name, strlen(code->name));
    v8_draft_put_part(message, NULL, 0);
    send(work);
}

/* The fields: address, script, start, end, positions, inlined calls, inlined functions. */
static void send_function(const struct translation *work, struct text fields)
{
    const struct logged_code *code = &work->isolate->code;
    uint64_t address = log_next_number(&fields);
    struct v8_script_key script = send_script(work, log_next_number(&fields));
    log_next_field(&fields);
    log_next_field(&fields);
    if (address != code->range.start || !code->function)
        return;
    bool is_bytecode = code->kind == LOGGED_BYTECODE;
    if (is_bytecode && !work->head.bytecode_offset)
        return;
    if (is_bytecode)
        link_bytecode(work->translator, code->function, address);
    else if (work->head.bytecode_offset && !bytecode_of(work, code->function))
        invent_bytecode(work, script);
    uint64_t object = bytecode_of(work, code->function);
    struct v8_bytecode_message bytecode = {object, code->range, script, V8_UNKNOWN_LENGTH, FLAG_BITS};
    struct v8_code_message machine = {code->range, object, FLAG_BITS, .linked = work->head.linked,
                                      .has_positions = true};
    struct bytes *message = is_bytecode ? begin(work, V8_BYTECODE_MESSAGE, &bytecode, sizeof bytecode)
                                        : begin(work, V8_CODE_MESSAGE, &machine, sizeof machine);
    v8_draft_put_part(message, code->name, strlen(code->name));
    put_positions(message, log_next_field(&fields));
    if (!is_bytecode) {
        v8_draft_put_part(message, NULL, 0);
        struct text calls = log_next_field(&fields);
        put_inlined_calls(work, message, calls, fields);
    }
    send(work);
}

/* Returns the value that `from` had, or 0. */
static uint64_t take_out(struct hashmap *map, uint64_t from, uint64_t to)
{
    const struct hashmap_entry *entry = hashmap_find(map, from);
    uint64_t value = entry ? entry->number : 0;
    hashmap_remove(map, from);
    hashmap_remove(map, to);
    return value;
}

/* An entry may be that of a dead object, which the other map no longer agrees with. */
static void move(const struct translation *work, struct text fields, bool is_function)
{
    struct log_translator *translator = work->translator;
    struct hashmap *own = is_function ? &translator->bytecodes : &translator->functions;
    struct hashmap *other = is_function ? &translator->functions : &translator->bytecodes;
    struct v8_move_message moved = {.from = log_next_number(&fields)};
    moved.to = log_next_number(&fields);
    uint64_t partner = take_out(own, moved.from, moved.to);
    const struct hashmap_entry *back = hashmap_find(other, partner);
    if (back && back->number == moved.from)
        link_bytecode(translator, is_function ? moved.to : partner, is_function ? partner : moved.to);
    if (is_function)
        return;
    begin(work, V8_MOVE_MESSAGE, &moved, sizeof moved);
    send(work);
}

void log_translator_take(struct log_translator *translator, struct v8_catalog *catalog, struct code note)
{
    struct cursor bytes = {.at = note.bytes, .left = note.size};
    struct translation work = {translator, catalog, .head = cursor_get(&bytes, struct deno_note)};
    struct hashmap_entry *entry = bytes.failed ? NULL : hashmap_add(&translator->isolates, work.head.isolate);
    if (!entry || !(work.isolate = entry->pointer = entry->pointer ?: mem_zalloc(sizeof *work.isolate)))
        return;
    struct logged_code *code = &work.isolate->code;
    struct text fields = {(const char *)bytes.at, bytes.left}, event = log_next_field(&fields);
    if (text_spells(event, "code-creation") && log_parse_code(fields, code) && code->kind == LOGGED_BUILTIN)
        send_builtin(&work, code);
    else if (text_spells(event, DENO_SCRIPT_LINES))
        add_lines(&work.isolate->line_lengths, fields);
    else if (text_spells(event, "code-source-info"))
        send_function(&work, fields);
    else if (text_spells(event, "code-move") || text_spells(event, "sfi-move"))
        move(&work, fields, text_spells(event, "sfi-move"));
}

void log_translator_free(struct log_translator *translator)
{
    hashmap_each (entry, &translator->isolates) {
        struct logged_isolate *isolate = entry->pointer;
        if (isolate)
            vec_free(&isolate->line_lengths);
        mem_free(isolate);
    }
    hashmap_free(&translator->isolates);
    hashmap_free(&translator->bytecodes);
    hashmap_free(&translator->functions);
    vec_free(&translator->message);
}
