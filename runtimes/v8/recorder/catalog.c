#include "runtimes/v8/recorder/catalog.h"

#include "cursor.h"
#include "hash.h"
#include "runtimes/frames.h"

#include <fnmatch.h>

enum { LARGEST_MESSAGE = 64 << 20, LARGEST_BUILTIN = 1 << 20 };

static struct v8_record *hold(struct v8_record *record)
{
    if (record)
        record->references++;
    return record;
}

static void release(struct v8_record *record)
{
    if (!record || --record->references)
        return;
    if (record->holder)
        process_release_function(record->holder, record->function);
    release(record->owner);
    vec_each (call, &record->calls)
        release(call->callee);
    vec_free(&record->calls);
    vec_free(&record->places);
    js_classes_free(&record->classes);
    mem_free(record);
}

/* V8 tells of no object's death. One is known to be dead when another takes its place. */
void v8_catalog_forget(struct v8_catalog *catalog, struct range range)
{
    for (struct range_entry *entry; (entry = rangemap_overlap(&catalog->records, range));) {
        release(entry->pointer);
        rangemap_remove(&catalog->records, entry->range.start);
    }
}

/* Takes over a reference. */
static void place(struct v8_catalog *catalog, struct range range, struct v8_record *record)
{
    if (range.start < range.end)
        v8_catalog_forget(catalog, range);
    if (rangemap_insert(&catalog->records, (struct range_entry){range, .pointer = record}))
        release(record);
}

struct v8_record *v8_catalog_bytecode(const struct v8_catalog *catalog, uint64_t object)
{
    const struct range_entry *entry = rangemap_at(&catalog->records, object);
    struct v8_record *record = entry && entry->range.start == object ? entry->pointer : NULL;
    return record && record->kind == V8_BYTECODE_MESSAGE ? record : NULL;
}

static struct code take_part(struct cursor *message)
{
    uint32_t size = cursor_get(message, uint32_t);
    const uint8_t *bytes = cursor_take(message, size);
    return (struct code){0, bytes, bytes ? size : 0};
}

static struct text take_text(struct cursor *message)
{
    struct code part = take_part(message);
    return (struct text){part.bytes ? (const char *)part.bytes : "", part.size};
}

static void add_script(struct v8_catalog *catalog, struct v8_record *record, struct cursor *message)
{
    record->script = cursor_get(message, struct v8_script_message);
    record->table = (struct code){0, message->at, message->left};
    struct hashmap_entry *entry = hashmap_add(&catalog->scripts, record->script.key.slot);
    release(entry ? entry->pointer : record);
    if (entry)
        entry->pointer = record;
}

static void add_bytecode(struct v8_catalog *catalog, struct v8_record *record, struct cursor *message)
{
    record->bytecode = cursor_get(message, struct v8_bytecode_message);
    record->name = take_text(message);
    record->table = take_part(message);
    struct v8_record *script = hashmap_pointer(&catalog->scripts, record->bytecode.script.slot);
    if (script && script->script.key.identity == record->bytecode.script.identity)
        record->owner = hold(script);
    place(catalog, (struct range){record->bytecode.object, record->bytecode.bytes.end}, record);
}

static void add_code(struct v8_catalog *catalog, struct v8_record *record, struct cursor *message)
{
    record->code = cursor_get(message, struct v8_code_message);
    record->name = take_text(message);
    record->table = take_part(message);
    record->bytes = take_part(message);
    record->owner = hold(v8_catalog_bytecode(catalog, record->code.bytecode));
    while (message->left >= sizeof(struct v8_inlined_call) && vec_reserve(&record->calls, 1) == 0) {
        struct v8_inlined_call call = cursor_get(message, struct v8_inlined_call);
        vec_push(&record->calls,
                 (struct v8_call){call.call, hold(v8_catalog_bytecode(catalog, call.bytecode))});
    }
    rangemap_erase(&catalog->builtins, record->code.code); /* of an isolate that has gone */
    place(catalog, record->code.code, record);
}

/* The old place stays known: frames hold it until the collector has updated them. */
static void move(struct v8_catalog *catalog, struct v8_move_message move)
{
    const struct range_entry *entry = rangemap_at(&catalog->records, move.from);
    if (!entry)
        return;
    uint64_t distance = move.to - move.from;
    place(catalog, (struct range){entry->range.start + distance, entry->range.end + distance},
          hold(entry->pointer));
}

static struct v8_builtin *make_builtin(struct text name)
{
    struct v8_builtin *builtin = mem_zalloc(sizeof *builtin + sizeof V8_BUILTIN_PREFIX + name.size);
    if (!builtin)
        return NULL;
    memcpy(stpcpy(builtin->name, V8_BUILTIN_PREFIX), name.at, name.size);
    if (fnmatch("*Handler", builtin->name, 0) == 0)
        builtin->kind = V8_BYTECODE_HANDLER;
    if (strstr(builtin->name, "_InterpreterEntryTrampoline") || strstr(builtin->name, "_InterpreterEnterAt"))
        builtin->kind = V8_INTERPRETER_ENTRY;
    return builtin;
}

struct range_entry *v8_catalog_add_builtin(struct v8_catalog *catalog, struct range range, struct text name)
{
    struct hashmap_entry *entry = hashmap_add(&catalog->builtins_by_name, hash_bytes(name.at, name.size));
    if (!entry || range.start >= range.end || range_size(range) > LARGEST_BUILTIN ||
        !(entry->pointer = entry->pointer ?: make_builtin(name)))
        return NULL;
    v8_catalog_forget(catalog, range);
    rangemap_assign(&catalog->builtins, (struct range_entry){range, .pointer = entry->pointer});
    return rangemap_at(&catalog->builtins, range.start);
}

/* A name is "Builtin:Add", or "BytecodeHandler:AddHandler". */
static void add_builtins(struct v8_catalog *catalog, struct cursor *message)
{
    while (message->left) {
        struct range range = cursor_get(message, struct range);
        struct text name = take_text(message);
        const char *colon = memchr(name.at, ':', name.size);
        struct range_entry *entry =
            colon ? v8_catalog_add_builtin(catalog, range,
                                           (struct text){colon + 1, name.at + name.size - colon - 1})
                  : NULL;
        if (entry && colon - name.at == sizeof "BytecodeHandler" - 1)
            catalog->has_handlers = true;
    }
}

static void take_message(struct v8_catalog *catalog, struct cursor message)
{
    enum v8_message_kind kind = cursor_get(&message, uint8_t);
    if (kind == V8_MOVE_MESSAGE)
        move(catalog, cursor_get(&message, struct v8_move_message));
    if (kind == V8_BUILTIN_MESSAGE)
        add_builtins(catalog, &message);
    struct v8_record *record =
        kind <= V8_CODE_MESSAGE && message.left ? mem_alloc(sizeof *record + message.left) : NULL;
    if (!record)
        return;
    *record = (struct v8_record){.references = 1, .kind = kind};
    message.at = memcpy(record->message, message.at, message.left);
    (kind == V8_SCRIPT_MESSAGE     ? add_script
     : kind == V8_BYTECODE_MESSAGE ? add_bytecode
                                   : add_code)(catalog, record, &message);
}

static void free_partial(struct bytes *partial)
{
    if (partial)
        vec_free(partial);
    mem_free(partial);
}

void v8_catalog_take(struct v8_catalog *catalog, const uint8_t *note, size_t size)
{
    struct cursor rest = {.at = note, .left = size};
    struct v8_piece piece = cursor_get(&rest, struct v8_piece);
    if (piece.is_first && piece.is_last) {
        take_message(catalog, rest);
        return;
    }
    struct hashmap_entry *entry = hashmap_add(&catalog->partial, piece.isolate);
    if (!entry)
        return;
    if (piece.is_first) {
        free_partial(entry->pointer);
        entry->pointer = mem_zalloc(sizeof(struct bytes));
    }
    struct bytes *partial = entry->pointer;
    bool is_good =
        partial && partial->count < LARGEST_MESSAGE && vec_append(partial, rest.at, rest.left) == 0;
    if (is_good && piece.is_last)
        take_message(catalog, (struct cursor){.at = partial->items, .left = partial->count});
    if (!is_good || piece.is_last) {
        free_partial(partial);
        hashmap_remove(&catalog->partial, piece.isolate);
    }
}

void v8_catalog_free(struct v8_catalog *catalog)
{
    v8_catalog_forget(catalog, ALL_ADDRESSES);
    hashmap_each (entry, &catalog->partial)
        free_partial(entry->pointer);
    hashmap_each (entry, &catalog->scripts)
        release(entry->pointer);
    hashmap_each (entry, &catalog->builtins_by_name) {
        struct v8_builtin *builtin = entry->pointer;
        if (builtin)
            vec_free(&builtin->code);
        mem_free(builtin);
    }
    hashmap_free(&catalog->partial);
    hashmap_free(&catalog->scripts);
    hashmap_free(&catalog->builtins_by_name);
    rangemap_free(&catalog->records);
    rangemap_free(&catalog->builtins);
}
