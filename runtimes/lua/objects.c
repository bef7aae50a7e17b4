/* Reads Lua's objects. The structures are those of lstate.h and lobject.h. */
#include "runtimes/lua/objects.h"

#include <string.h>

enum {
    ARRAY_CALL_SIZE = 40,
    ARRAY_CALL_SLOT = 1, /* these count words */
    ARRAY_CALL_PC = 3,
    LISTED_CALL_SLOT = 0,
    LISTED_CALL_CALLER = 2,

    /* Bits above the type in a value's tag. Releases whose calls are an array have a flag in the closure. */
    LIGHT_C_FUNCTION = 0x10,
    C_CLOSURE = 0x20,
    CLOSURE_IS_C_OFFSET = 10,

    LONG_STRING = 0x10,
    STRING_HEADER_SIZE = 24,
    LARGEST_STRING_HEADER = 48,

    ABSOLUTE_LINE_MARK = -128,
    MOST_DELTAS = 256, /* twice the most that the compiler puts between absolute lines */
};

unsigned lua_type_at(struct walk *walk, uint64_t address)
{
    return address % 8 ? 0 : walk_get(walk, uint8_t, address + LUA_TYPE_OFFSET) & LUA_TYPE_MASK;
}

bool lua_read_thread(struct walk *walk, uint64_t address, struct lua_thread *thread)
{
    thread->address = address;
    return walk_get(walk, uint8_t, address + LUA_TYPE_OFFSET) == LUA_TTHREAD &&
           walk_read(walk, address, thread->words, sizeof thread->words);
}

bool lua_read_call(struct walk *walk, const struct lua_layout *layout, const struct lua_thread *thread,
                   uint64_t address, struct lua_call *call)
{
    *call = (struct lua_call){.address = address};
    if (!walk_is_pointer(address) ||
        !walk_read(walk, address, call->words, layout->first_call ? ARRAY_CALL_SIZE : sizeof call->words))
        return false;
    if (!layout->first_call) {
        call->slot = call->words[LISTED_CALL_SLOT];
        call->caller = call->words[LISTED_CALL_CALLER];
        bool is_in_thread = address - thread->address < 2 * sizeof thread->words;
        return call->caller || is_in_thread;
    }
    uint64_t first = thread->words[layout->first_call / 8];
    call->slot = call->words[ARRAY_CALL_SLOT];
    /* The current call's pc is kept in the state. */
    if (address == thread->words[layout->current_call / 8])
        call->words[ARRAY_CALL_PC] = thread->words[layout->current_call / 8 + 1];
    call->caller = address == first ? 0 : address - ARRAY_CALL_SIZE;
    return address >= first && (address - first) % ARRAY_CALL_SIZE == 0;
}

enum lua_callee lua_read_callee(struct walk *walk, const struct lua_layout *layout,
                                const struct lua_call *call, uint64_t *body)
{
    struct {
        uint64_t object;
        uint8_t tag;
    } value;
    if (!walk_read(walk, call->slot, &value, sizeof value) || (value.tag & LUA_TYPE_MASK) != LUA_TFUNCTION)
        return LUA_NO_FUNCTION;
    *body = value.object;
    if (value.tag & LIGHT_C_FUNCTION)
        return LUA_C_FUNCTION;
    if (lua_type_at(walk, value.object) != LUA_TFUNCTION)
        return LUA_NO_FUNCTION;
    *body = walk_word(walk, value.object + layout->body);
    bool is_c = layout->first_call ? walk_get(walk, uint8_t, value.object + CLOSURE_IS_C_OFFSET)
                                   : value.tag & C_CLOSURE;
    return is_c ? LUA_C_FUNCTION : LUA_SCRIPT_FUNCTION;
}

bool lua_read_proto(struct walk *walk, uint64_t address, union lua_proto *proto)
{
    /* Its type is one of the two that follow the public ones. */
    return walk_read(walk, address, proto, sizeof *proto) &&
           (uint8_t)(proto->words[LUA_TYPE_OFFSET / 8] - LUA_TTHREAD - 1) < 2;
}

struct absolute_line {
    int32_t index, line;
};

/* The table of absolute lines follows that of the deltas, and its length comes before the first line. */
static struct absolute_line absolute_line_before(struct walk *walk, const struct lua_proto_layout *layout,
                                                 const union lua_proto *proto, uint32_t index)
{
    struct absolute_line found = {-1, proto->ints[layout->first_line / 4]}, entry;
    uint64_t table = proto->words[layout->lines / 8 + 1];
    for (uint32_t low = 0, high = proto->ints[layout->first_line / 4 - 1]; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (walk_read(walk, table + middle * sizeof entry, &entry, sizeof entry) &&
            (uint32_t)entry.index <= index) {
            found = entry;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}

uint32_t lua_line_at(struct walk *walk, const struct lua_proto_layout *layout, const union lua_proto *proto,
                     uint32_t index)
{
    uint64_t lines = proto->words[layout->lines / 8];
    if (!lines)
        return 0;
    if (!layout->has_line_deltas)
        return walk_get(walk, uint32_t, lines + index * sizeof(uint32_t));

    struct absolute_line base = absolute_line_before(walk, layout, proto, index);
    int8_t deltas[MOST_DELTAS];
    uint32_t count = index - base.index, line = base.line;
    if (count > sizeof deltas || (count && !walk_read(walk, lines + base.index + 1, deltas, count)))
        return 0;
    for (uint32_t i = 0; i < count; i++) {
        if (deltas[i] == ABSOLUTE_LINE_MARK)
            return 0;
        line += deltas[i];
    }
    return line;
}

uint64_t lua_string_text(struct walk *walk, uint64_t address)
{
    uint8_t type = walk_get(walk, uint8_t, address + LUA_TYPE_OFFSET);
    if ((type & ~LONG_STRING) != LUA_TSTRING)
        return 0;
    /* Where a long string has a pointer to its bytes, they follow it. No text looks like that pointer. */
    uint64_t text = address + STRING_HEADER_SIZE, pointer = type & LONG_STRING ? walk_word(walk, text) : 0;
    return range_holds((struct range){text, address + LARGEST_STRING_HEADER + 1}, pointer) ? pointer : text;
}
