#include "runtimes/v8/host/messages.h"

#include "os/sys.h"
#include "runtimes/host.h"
#include "runtimes/v8/machine.h"

#include <stdatomic.h>

/* A large program has a few thousand scripts, of which few compile at the same time. */
enum { SCRIPT_SLOT_BITS = 10 };

static void begin(struct v8_message *message, uint64_t isolate, enum v8_message_kind kind)
{
    message->piece = (struct v8_piece){isolate, .is_first = true};
    message->bytes[0] = kind;
    message->size = 1;
}

static void send_piece(struct v8_message *message, bool is_last)
{
    message->piece.is_last = is_last;
    host_note("v8", sys_now(), &message->piece, sizeof message->piece + message->size);
    message->piece.is_first = false;
    message->size = 0;
}

static void put(struct v8_message *message, const void *bytes, size_t size)
{
    for (size_t done = 0, step; done < size; done += step) {
        if (message->size == V8_PIECE_SIZE)
            send_piece(message, false);
        step = MIN(size - done, V8_PIECE_SIZE - message->size);
        memcpy(message->bytes + message->size, (const char *)bytes + done, step);
        message->size += step;
    }
}

static void put_part(struct v8_message *message, const void *bytes, uint32_t size)
{
    put(message, &size, sizeof size);
    put(message, bytes, size);
}

static void put_number(struct v8_message *message, uint32_t number)
{
    if (message->size + V8_LONGEST_NUMBER > V8_PIECE_SIZE)
        send_piece(message, false);
    message->size += v8_write_number(message->bytes + message->size, number);
}

static struct v8_script_key send_script(struct v8_message *message, const struct v8_sender *sender,
                                        const struct v8_script *script)
{
    static _Atomic uint64_t sent[1 << SCRIPT_SLOT_BITS];
    if (!script->line_count)
        return (struct v8_script_key){0};
    uint64_t identity = script->identity + sender->isolate + (sender->serial << 48),
             slot = hash_address(identity, SCRIPT_SLOT_BITS);
    struct v8_script_message head = {{sender->isolate << SCRIPT_SLOT_BITS | slot, identity},
                                     script->line_offset};
    if (atomic_exchange(&sent[slot], identity) == identity)
        return head.key;
    begin(message, sender->isolate, V8_SCRIPT_MESSAGE);
    put(message, &head, sizeof head);
    uint32_t last = 0;
    for (size_t i = 0; i < script->line_count; i++) {
        uint32_t end = v8_small_integer(script->line_ends[i]);
        put_number(message, end - last);
        last = end;
    }
    send_piece(message, true);
    return head.key;
}

void v8_send_bytecode(const struct v8_sender *sender, uint64_t object, struct range bytes, struct text name,
                      const struct v8_script *script)
{
    struct v8_message message;
    struct v8_bytecode_message head = {object, bytes, send_script(&message, sender, script),
                                       script->name_length, sender->heap->layout->flag_bits};
    struct code positions = v8_heap_bytecode_positions(sender->heap, object);
    begin(&message, sender->isolate, V8_BYTECODE_MESSAGE);
    put(&message, &head, sizeof head);
    put_part(&message, name.at, name.size);
    put_part(&message, positions.bytes, positions.size);
    send_piece(&message, true);
}

void v8_send_code(const struct v8_sender *sender, struct code instructions, struct text name,
                  const struct v8_code *code)
{
    struct v8_heap *heap = sender->heap;
    struct v8_message message;
    struct v8_code_message head = {
        code_range(instructions), v8_heap_bytecode_of(heap, code->function), heap->layout->flag_bits,
        .linked = code->table.size && !code->is_optimized ? 0 : v8_find_link(instructions)};
    struct code bytecode = v8_heap_bytecode_bytes(heap, code->is_optimized ? 0 : head.bytecode);
    begin(&message, sender->isolate, V8_CODE_MESSAGE);
    put(&message, &head, sizeof head);
    put_part(&message, name.at, name.size);
    put_part(&message, code->table.bytes, code->table.size);
    put_part(&message, bytecode.bytes, bytecode.size);
    for (size_t id = 0; code->is_optimized && id < code->inlining_count; id++) {
        struct v8_inlined_call call = {code->inlinings[id].call,
                                       v8_heap_bytecode_of(heap, v8_heap_inlined(heap, code, id))};
        put(&message, &call, sizeof call);
    }
    send_piece(&message, true);
}

void v8_send_move(uint64_t from, uint64_t to)
{
    struct v8_message message;
    begin(&message, 0, V8_MOVE_MESSAGE);
    put(&message, &(struct v8_move_message){from, to}, sizeof(struct v8_move_message));
    send_piece(&message, true);
}

/* Functions are listed among the builtins, so theirs is a stream of its own. */
void v8_builtins_begin(struct v8_message *message, uint64_t isolate)
{
    begin(message, isolate + 1, V8_BUILTIN_MESSAGE);
}

void v8_builtins_add(struct v8_message *message, struct range range, struct text name)
{
    put(message, &range, sizeof range);
    put_part(message, name.at, name.size);
}

void v8_builtins_end(struct v8_message *message)
{
    send_piece(message, true);
}
