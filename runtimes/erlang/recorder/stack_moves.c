/* For a frame's size it follows the code to an exit. Paths with fewer calls go first, since a call that
 * raises does not come back, and the code behind it may belong to a frame of another size. */
#include "runtimes/erlang/recorder/stack_moves.h"

#include "vec.h"

struct exit_path {
    size_t offset;
    int64_t popped;
};

struct exit_paths VEC(struct exit_path);

struct exit_search {
    struct decoder *decoder;
    struct code function;
    uint8_t *visited; /* for each offset */
    struct exit_paths now, after_call;
};

/* Erlang moves its stack pointer by adding or subtracting a constant. It also switches to the C stack and
 * back, which cancels out. */
static int64_t bytes_popped(const uint8_t *bytes, size_t size)
{
    enum { REX_W = 0x48, WITH_IMM32 = 0x81, WITH_IMM8 = 0x83, ADD_RSP = 0xc4, SUB_RSP = 0xec, IMMEDIATE = 3 };
    if (size <= IMMEDIATE || bytes[0] != REX_W || (bytes[2] != ADD_RSP && bytes[2] != SUB_RSP))
        return 0;
    int32_t amount = 0;
    if (bytes[1] == WITH_IMM8)
        amount = (int32_t)(int8_t)bytes[IMMEDIATE];
    else if (bytes[1] == WITH_IMM32 && size == IMMEDIATE + sizeof amount)
        memcpy(&amount, bytes + IMMEDIATE, sizeof amount);
    return bytes[2] == ADD_RSP ? amount : -(int64_t)amount;
}

/* Returns whether `path` has come to an exit. Its forks are left for later. */
static bool follow(struct exit_search *search, struct exit_path *path)
{
    struct code function = search->function;
    while (path->offset < function.size && !search->visited[path->offset]) {
        search->visited[path->offset] = true;
        struct insn insn = decoder_next(search->decoder, function, path->offset);
        path->popped += bytes_popped(function.bytes + path->offset, insn.size);
        path->offset += insn.size;
        struct exit_path taken = {insn.target - function.address, path->popped};
        bool stays = insn.flow != FLOW_INDIRECT_JUMP && taken.offset < function.size;
        switch (insn.flow) {
        case FLOW_NEXT:
            break;
        case FLOW_BRANCH:
            vec_push(&search->now, taken);
            break;
        case FLOW_JUMP:
        case FLOW_INDIRECT_JUMP:
            /* A tail call follows the pop. Any other jump out may keep the frame. */
            if (!stays)
                return path->popped > 0;
            *path = taken;
            break;
        case FLOW_CALL:
        case FLOW_INDIRECT_CALL:
            vec_push(&search->after_call, *path);
            return false;
        default:
            return insn.flow == FLOW_RETURN;
        }
    }
    return false;
}

uint64_t erlang_frame_size(struct decoder *decoder, struct code function, size_t offset)
{
    struct exit_search search = {decoder, function, .visited = mem_zalloc(function.size)};
    struct exit_path path = {offset, 0};
    bool found = false;
    for (size_t calls_taken = 0; search.visited && !(found = follow(&search, &path));) {
        if (search.now.count)
            path = search.now.items[--search.now.count];
        else if (calls_taken < search.after_call.count)
            path = search.after_call.items[calls_taken++];
        else
            break;
    }
    mem_free(search.visited);
    vec_free(&search.now);
    vec_free(&search.after_call);
    return found ? MAX(path.popped, 0) : 0;
}

enum erlang_keeping erlang_stack_kept(struct decoder *decoder, struct code function, size_t offset)
{
    enum { OPCODE_SIZE = 3, MOST_INSTRUCTIONS = 64 };
    static const struct {
        uint8_t bytes[OPCODE_SIZE];
        enum erlang_keeping keeping;
    } loads[] = {
        {{0x48, 0x89, 0xec}, KEPT_IN_RBP},     /* mov rsp, rbp */
        {{0x49, 0x8b, 0x65}, KEPT_IN_PROCESS}, /* mov rsp, [r13 + disp8] */
        {{0x49, 0x8b, 0xa5}, KEPT_IN_PROCESS}, /* mov rsp, [r13 + disp32] */
    };
    for (int count = 0;
         count < MOST_INSTRUCTIONS && offset < function.size && function.size - offset >= OPCODE_SIZE;
         count++) {
        for (size_t i = 0; i < COUNT_OF(loads); i++)
            if (memcmp(function.bytes + offset, loads[i].bytes, OPCODE_SIZE) == 0)
                return loads[i].keeping;
        struct insn insn = decoder_next(decoder, function, offset);
        if (insn.flow != FLOW_NEXT && insn.flow != FLOW_BRANCH && insn.flow != FLOW_JUMP &&
            !insn_is_call(insn))
            break;
        offset = insn.flow == FLOW_JUMP ? insn.target - function.address : offset + insn.size;
    }
    return KEPT_UNKNOWN;
}
