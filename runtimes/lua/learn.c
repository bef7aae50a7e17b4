/* Finds the layout in a live stack. Each offset is searched for by a fact that holds in every release, and is
 * taken only if no other fits. */
#include "runtimes/lua/objects.h"

enum {
    FIRST_FIELD = 16, /* after an object's header */
    LAST_CALL_FIELD = 88,
    LAST_CLOSURE_FIELD = 32,
    FIRST_SAVED_PC = 24,
    LAST_SIZE_FIELD = 88,
    FIELDS_AFTER_SIZES = 4, /* places for the first line, among the ints after the sizes of the code */
    MOST_INSTRUCTIONS = 1 << 24,
    MOST_LINES = 1 << 24,
    MOST_WITNESSES = 6,
    LINES_COMPARED = 16,
    LONGEST_CHAIN = 8 * WALK_MAX_DEPTH,
    VALUE_SIZE = 16,
};

static bool holds_word(const struct lua_thread *thread, uint64_t word)
{
    for (size_t i = 0; i < LUA_STATE_WORDS; i++)
        if (thread->words[i] == word)
            return true;
    return false;
}

/* Each call lies lower on Lua's stack than its callee, and the last is at the stack's start, which the state
 * points to. */
static bool calls_reach_the_bottom(struct walk *walk, const struct lua_layout *layout,
                                   const struct lua_thread *thread)
{
    struct lua_call call = {.caller = thread->words[layout->current_call / 8]};
    for (size_t depth = 0; call.caller; depth++) {
        uint64_t callee = call.slot;
        if (depth == LONGEST_CHAIN || !lua_read_call(walk, layout, thread, call.caller, &call) ||
            (depth && (call.slot >= callee || (callee - call.slot) % VALUE_SIZE)))
            return false;
    }
    return call.slot && holds_word(thread, call.slot);
}

/* The current call is the first field that starts such a chain. */
static bool learn_calls(struct walk *walk, const struct lua_thread *thread, struct lua_layout *layout)
{
    for (layout->current_call = FIRST_FIELD; layout->current_call < LAST_CALL_FIELD;
         layout->current_call += 8) {
        layout->first_call = 0;
        if (calls_reach_the_bottom(walk, layout, thread))
            return true;
        for (layout->first_call = layout->current_call + 8; layout->first_call <= LAST_CALL_FIELD;
             layout->first_call += 8)
            if (calls_reach_the_bottom(walk, layout, thread))
                return true;
    }
    return false;
}

/* A Lua function on the stack, and how far it has got. */
struct lua_witness {
    union lua_proto proto;
    uint32_t index;
};

struct lua_witnesses {
    struct lua_witness items[MOST_WITNESSES];
    size_t count;
};

static bool learn_proto_of(struct walk *walk, const struct lua_call *call, struct lua_layout *layout,
                           union lua_proto *proto)
{
    uint64_t body;
    /* The field after the header is the collector's, and may lead to any object. */
    for (layout->body = FIRST_FIELD + 8; layout->body <= LAST_CLOSURE_FIELD; layout->body += 8)
        if (lua_read_callee(walk, layout, call, &body) == LUA_SCRIPT_FUNCTION &&
            lua_read_proto(walk, body, proto))
            return true;
    return false;
}

/* The code and its lines have one length, which is stored twice in a row. */
static bool is_code_size(const union lua_proto *proto, size_t offset, uint64_t index)
{
    int32_t count = proto->ints[offset / 4];
    return count > 0 && count < MOST_INSTRUCTIONS && count == proto->ints[offset / 4 + 1] &&
           index <= (uint32_t)count;
}

/* A call's pc lies in the code, and no other array starts between the two. */
static bool learn_code(const struct lua_call *call, struct lua_witness *witness, struct lua_layout *layout)
{
    const uint64_t *words = witness->proto.words;
    /* In a list, the field there is the link to the next call. */
    for (size_t pc = FIRST_SAVED_PC / 8 + !layout->first_call; pc < LUA_CALL_WORDS; pc++) {
        if (call->words[pc] == call->slot + VALUE_SIZE)
            continue; /* the base of the frame */
        size_t code = FIRST_FIELD / 8, size = FIRST_FIELD;
        for (size_t i = code; i < LUA_PROTO_SIZE / 8; i++)
            if (call->words[pc] - words[i] < call->words[pc] - words[code])
                code = i;
        uint64_t distance = call->words[pc] - words[code], index = distance / LUA_INSTRUCTION_SIZE;
        while (size <= LAST_SIZE_FIELD && !is_code_size(&witness->proto, size, index))
            size += 4;
        if (walk_is_pointer(words[code]) && distance % LUA_INSTRUCTION_SIZE == 0 && size <= LAST_SIZE_FIELD) {
            layout->saved_pc = pc * 8;
            layout->proto.code = code * 8;
            witness->index = index;
            return true;
        }
    }
    return false;
}

/* A chunk's name is the only string that a prototype points to. */
static bool learn_source(struct walk *walk, const union lua_proto *proto, struct lua_proto_layout *layout)
{
    size_t fits = 0;
    for (size_t i = FIRST_FIELD / 8; i < COUNT_OF(proto->words); i++) {
        uint64_t text = walk_is_pointer(proto->words[i]) ? lua_string_text(walk, proto->words[i]) : 0;
        if (text && walk_get(walk, uint8_t, text) >= '\t' && i * 8 != layout->code) {
            layout->source = i * 8;
            fits++;
        }
    }
    return fits == 1;
}

/* A function's last instruction is on its last line. A chunk's main function has 0 for both of its lines. */
static bool lines_fit(struct walk *walk, const struct lua_witness *witness,
                      const struct lua_proto_layout *layout)
{
    const union lua_proto *proto = &witness->proto;
    uint32_t first = proto->ints[layout->first_line / 4], last = proto->ints[layout->first_line / 4 + 1];
    if (!is_code_size(proto, layout->code_size, witness->index) || first > last || last > MOST_LINES ||
        (!first && last))
        return false;
    if (!walk_is_pointer(proto->words[layout->lines / 8]))
        return false;
    bool has_absolute_lines = proto->ints[layout->first_line / 4 - 1];
    if (layout->has_line_deltas && has_absolute_lines != !!proto->words[layout->lines / 8 + 1])
        return false;
    uint32_t count = proto->ints[layout->code_size / 4], end = lua_line_at(walk, layout, proto, count - 1);
    if (first ? end != last : end > MOST_LINES)
        return false;
    for (uint32_t i = 0; i < count && i < LINES_COMPARED; i++) {
        uint32_t line = lua_line_at(walk, layout, proto, i);
        /* With deltas, a chunk starts with an instruction for its arguments. */
        if (!line || line < first || line > end || (!first && !i && layout->has_line_deltas && line != 1))
            return false;
    }
    return true;
}

static bool all_fit(struct walk *walk, const struct lua_witnesses *witnesses,
                    const struct lua_proto_layout *layout)
{
    for (size_t i = 0; i < witnesses->count; i++)
        if (!lines_fit(walk, &witnesses->items[i], layout))
            return false;
    return true;
}

static bool are_all_chunks(const struct lua_witnesses *witnesses, const struct lua_proto_layout *layout)
{
    for (size_t i = 0; i < witnesses->count; i++)
        if (witnesses->items[i].proto.ints[layout->first_line / 4])
            return false;
    return true;
}

static enum lua_lesson learn_lines(struct walk *walk, const struct lua_witnesses *witnesses, bool as_deltas,
                                   struct lua_proto_layout *layout)
{
    struct lua_proto_layout guess = *layout, for_chunks = {0};
    guess.has_line_deltas = as_deltas;
    size_t fits = 0;
    bool chunks_agree = true;
    for (guess.code_size = FIRST_FIELD; guess.code_size <= LAST_SIZE_FIELD; guess.code_size += 4) {
        for (unsigned choice = 0; choice < LUA_PROTO_SIZE / 8 * FIELDS_AFTER_SIZES; choice++) {
            guess.first_line = guess.code_size + 12 + choice % FIELDS_AFTER_SIZES * 4;
            guess.lines = choice / FIELDS_AFTER_SIZES * 8;
            if (guess.lines < FIRST_FIELD || guess.lines + 8 == LUA_PROTO_SIZE || guess.lines == guess.code ||
                !all_fit(walk, witnesses, &guess))
                continue;
            if (are_all_chunks(witnesses, &guess)) {
                /* Any zeros pass for a chunk's first line, and all give the same lines. */
                chunks_agree &= !for_chunks.lines || for_chunks.lines == guess.lines;
                for_chunks = guess;
            } else {
                *layout = guess;
                fits++;
            }
        }
    }
    if (fits)
        return fits == 1 ? LUA_VERIFIED : LUA_NOTHING_LEARNED;
    if (!for_chunks.lines || !chunks_agree)
        return LUA_NOTHING_LEARNED;
    *layout = for_chunks;
    return LUA_GOOD_FOR_NOW;
}

static bool have_same_code_fields(const struct lua_layout *a, const struct lua_layout *b)
{
    return a->body == b->body && a->saved_pc == b->saved_pc && a->proto.code == b->proto.code &&
           a->proto.source == b->proto.source;
}

enum lua_lesson lua_learn(struct walk *walk, const struct lua_thread *thread, const struct lua_layout *draft,
                          struct lua_layout *layout)
{
    *layout = (struct lua_layout){0};
    if (!learn_calls(walk, thread, layout))
        return LUA_NOTHING_LEARNED;

    struct lua_witnesses witnesses = {0};
    struct lua_call call = {.caller = thread->words[layout->current_call / 8]};
    size_t functions = 0;
    while (lua_read_call(walk, layout, thread, call.caller, &call) && call.caller) {
        struct lua_layout guess = *layout;
        struct lua_witness witness;
        uint64_t body;
        if (lua_read_callee(walk, &guess, &call, &body) != LUA_SCRIPT_FUNCTION)
            continue;
        functions++;
        if (!learn_proto_of(walk, &call, &guess, &witness.proto) || !learn_code(&call, &witness, &guess) ||
            !learn_source(walk, &witness.proto, &guess.proto))
            continue;
        if (witnesses.count && !have_same_code_fields(layout, &guess))
            return LUA_NOTHING_LEARNED;
        *layout = guess;
        /* The outermost one is kept too, since a chunk tells most about the table of lines. */
        witnesses.count += witnesses.count < MOST_WITNESSES;
        witnesses.items[witnesses.count - 1] = witness;
    }
    if (!witnesses.count)
        return functions ? LUA_NOTHING_LEARNED : LUA_THREAD_IS_IDLE;
    if (functions == 1 && draft && have_same_code_fields(layout, draft) &&
        all_fit(walk, &witnesses, &draft->proto)) {
        *layout = *draft;
        return LUA_GOOD_FOR_NOW;
    }
    /* Ints may pass for deltas, but not the other way round. */
    enum lua_lesson lesson = learn_lines(walk, &witnesses, false, &layout->proto);
    if (lesson == LUA_NOTHING_LEARNED)
        lesson = learn_lines(walk, &witnesses, true, &layout->proto);
    /* One function alone may fit by chance. */
    if (lesson == LUA_VERIFIED && witnesses.count == 1)
        lesson = LUA_GOOD_FOR_NOW;
    return lesson == LUA_GOOD_FOR_NOW && functions > witnesses.count ? LUA_NOTHING_LEARNED : lesson;
}
