/* Reads LuaJIT's prototypes and tables. */
#include "runtimes/luajit/objects.h"

#include <string.h>

enum { LARGEST_CODE_SEARCHED = 16 << 10, LARGEST_TABLE_SEARCHED = 1024, TYPE_OFFSET = 9 };

bool luajit_read_proto(struct walk *walk, uint64_t address, struct luajit_proto *proto)
{
    if (!walk_read(walk, address, proto, sizeof *proto) || proto->type != LJ_PROTO)
        return false;
    /* The constants lie in the same block, after the code. */
    uint64_t code_end = address + sizeof *proto + (uint64_t)proto->code_size * LJ_INSTRUCTION;
    return proto->code_size && proto->constants >= code_end && proto->constants <= address + proto->size;
}

uint64_t luajit_find_proto(struct walk *walk, uint64_t pc, struct luajit_proto *proto)
{
    for (uint64_t at = align_down(pc - sizeof *proto, 8); pc - at < LARGEST_CODE_SEARCHED; at -= 8)
        if (walk_get(walk, uint8_t, at + TYPE_OFFSET) == LJ_PROTO && luajit_read_proto(walk, at, proto))
            return luajit_proto_holds(at, proto, pc) ? at : 0;
    return 0;
}

uint32_t luajit_line(struct walk *walk, uint64_t address, const struct luajit_proto *proto, uint64_t pc)
{
    if (!proto->lines || !luajit_proto_holds(address, proto, pc))
        return 0;
    /* The function's header has no entry. */
    uint64_t index = (pc - address - sizeof *proto) / LJ_INSTRUCTION;
    if (index < 2)
        return proto->first_line;
    size_t size = proto->line_count <= UINT8_MAX ? 1 : proto->line_count <= UINT16_MAX ? 2 : 4;
    uint32_t offset = 0;
    return walk_read(walk, proto->lines + (index - 2) * size, &offset, size) ? proto->first_line + offset : 0;
}

uint64_t luajit_caller_base(struct walk *walk, uint64_t base, uint64_t link)
{
    if (!luajit_link_is_pc(link))
        return link > LJ_FRAME_KIND && link < base ? base - (link & ~(uint64_t)LJ_FRAME_KIND) : 0;
    /* Operand A of the call instruction is the callee's slot. */
    uint32_t call;
    return walk_read(walk, link - LJ_INSTRUCTION, &call, sizeof call)
               ? base - (2 + (call >> 8 & 0xff)) * LJ_SLOT
               : 0;
}

struct luajit_table {
    uint64_t next, flags, array, gray, metatable, nodes;
    uint32_t array_size, node_mask;
};

struct luajit_node {
    uint64_t value, key, next;
};

/* Reads the node at `index`. Returns false after the last. */
static bool read_node(struct walk *walk, const struct luajit_table *table, uint32_t index,
                      struct luajit_node *node)
{
    return index <= table->node_mask && index < LARGEST_TABLE_SEARCHED &&
           walk_read(walk, table->nodes + index * sizeof *node, node, sizeof *node);
}

static bool append_key(struct walk *walk, const struct luajit_node *node, char *name)
{
    uint64_t key = luajit_object(node->key, LJ_STRING);
    return key && walk_append(walk, name, key + LJ_STRING_HEADER, WALK_TEXT_SIZE);
}

static bool append_key_of(struct walk *walk, uint64_t address, uint64_t function, char *name)
{
    struct luajit_table table;
    struct luajit_node node;
    if (!walk_read(walk, address, &table, sizeof table))
        return false;
    for (uint32_t i = 0; read_node(walk, &table, i, &node); i++)
        if (luajit_object(node.value, LJ_FUNCTION) == function)
            return append_key(walk, &node, name);
    return false;
}

static bool is_library(const char *name)
{
    static const char *const libraries[] = {"string",    "table", "math",    "io", "os",
                                            "coroutine", "debug", "package", "bit"};
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (!strcmp(name, libraries[i]))
            return true;
    return false;
}

bool luajit_builtin_name(struct walk *walk, uint64_t globals, uint64_t function, char *name)
{
    struct luajit_table table;
    struct luajit_node node;
    if (!walk_read(walk, globals, &table, sizeof table))
        return false;
    /* The libraries come first, since a program may have a global of its own for one of their functions. */
    for (uint32_t i = 0; read_node(walk, &table, i, &node); i++) {
        uint64_t library = luajit_object(node.value, LJ_TABLE);
        name[0] = '\0';
        if (!library || !append_key(walk, &node, name) || !is_library(name))
            continue;
        walk_append_text(name, ".");
        if (append_key_of(walk, library, function, name))
            return true;
    }
    name[0] = '\0';
    return append_key_of(walk, globals, function, name);
}
