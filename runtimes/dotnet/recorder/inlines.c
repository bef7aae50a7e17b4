/* The word before a method's code leads to its header, and that to its debug info. What precedes the tree in
 * there differs by release, so it is found by its root, which is the method that the header names. */
#include "runtimes/dotnet/recorder/inlines.h"

enum {
    HEADER_WORDS = 5,
    /* Debug info is smaller than its code, but for methods that inline much and compute little. */
    INFO_SLACK = 4096,
    INFO_PER_CODE_BYTE = 8,
    LARGEST_INFO = 1 << 20,
};

#define PROLOGUE (UINT32_MAX - 1) /* where the differences between IL offsets start from */

/* The low half of each byte comes first. */
struct nibbles {
    const uint8_t *bytes;
    size_t at, end;
    bool failed;
};

static unsigned take_nibble(struct nibbles *in)
{
    in->failed |= in->at >= in->end;
    if (in->failed)
        return 0;
    size_t at = in->at++;
    return in->bytes[at / 2] >> at % 2 * 4 & 0xf;
}

/* Three bits to a nibble, the highest first. The fourth says that more follow. */
static uint32_t take_unsigned(struct nibbles *in)
{
    uint32_t number = 0;
    for (unsigned nibble = 8; nibble & 8; number = number << 3 | (nibble & 7)) {
        in->failed |= number >> 29 != 0;
        nibble = take_nibble(in);
    }
    return number;
}

static uint32_t take_difference(struct nibbles *in)
{
    uint32_t number = take_unsigned(in);
    return number & 1 ? -(number >> 1) : number >> 1;
}

static uint64_t take_address(struct nibbles *in)
{
    uint64_t address = 0;
    for (unsigned shift = 0; shift < 64; shift += 4)
        address |= (uint64_t)take_nibble(in) << shift;
    return address;
}

/* Nodes lead on to their first child and their next sibling, where 0 is none. */
static bool adopt(struct inline_tree *tree, uint32_t index, uint32_t after, uint32_t parent)
{
    if (!index)
        return true;
    if (index <= after || index >= tree->nodes.count || tree->nodes.items[index].parent != NO_PARENT)
        return false;
    tree->nodes.items[index].parent = parent;
    return true;
}

static bool take_nodes(struct inline_tree *tree, struct nibbles *in, uint32_t count)
{
    if (vec_reserve(&tree->nodes, count))
        return false;
    for (tree->nodes.count = 0; tree->nodes.count < count; tree->nodes.count++)
        tree->nodes.items[tree->nodes.count].parent = tree->nodes.count ? NO_PARENT : 0;
    uint32_t child = 0, sibling = 0;
    struct VEC(uint32_t) siblings = {0};
    bool whole = true;
    for (uint32_t i = 0; whole && i < count; i++) {
        tree->nodes.items[i].method = take_address(in);
        take_difference(
            in); /* meant for the call's place in its parent, but released JITs leave that unset */
        child += take_difference(in);
        sibling += take_difference(in);
        whole = !in->failed && adopt(tree, child, i, i) && !vec_push(&siblings, sibling);
    }
    /* Siblings come in no order, but all come after their parent. */
    for (uint32_t first = 1; whole && first < count; first++) {
        uint32_t parent = tree->nodes.items[first].parent;
        for (uint32_t i = first; whole && parent != NO_PARENT && siblings.items[i];) {
            uint32_t next = siblings.items[i];
            siblings.items[i] = 0;
            whole = adopt(tree, next, parent, parent);
            i = next;
        }
    }
    vec_free(&siblings);

    return whole;
}

static bool take_stretches(struct inline_tree *tree, struct nibbles *in, uint32_t count, uint64_t code_size)
{
    tree->stretches.count = 0;
    for (struct inline_stretch stretch = {.il_offset = PROLOGUE}; count--;) {
        uint64_t offset = (uint64_t)stretch.offset + take_unsigned(in);
        stretch.offset = (uint32_t)offset;
        stretch.node += take_difference(in);
        stretch.il_offset += take_difference(in);
        take_unsigned(in); /* what kind of place it is */
        if (in->failed || offset > code_size || stretch.node >= tree->nodes.count ||
            vec_push(&tree->stretches, stretch))
            return false;
    }
    return true;
}

static bool take_tree(struct inline_tree *tree, struct nibbles in, const uint64_t *header, uint64_t code_size)
{
    uint32_t nodes = take_unsigned(&in), stretches = take_unsigned(&in);
    struct nibbles ahead = in;
    uint64_t root = take_address(&ahead);
    bool is_named = false;
    for (size_t i = 1; i < HEADER_WORDS; i++)
        is_named |= root > UINT32_MAX && root == header[i];
    return is_named && nodes && nodes < in.end && take_nodes(tree, &in, nodes) &&
           take_stretches(tree, &in, stretches, code_size);
}

bool inline_tree_read(struct inline_tree *tree, struct target *target, struct range code)
{
    *tree = (struct inline_tree){0};
    uint64_t header[HEADER_WORDS];
    if (!target_read_all(target, target_get(target, uint64_t, code.start - sizeof(uint64_t)), header,
                         sizeof header))
        return false;
    size_t size = MIN(INFO_SLACK + INFO_PER_CODE_BYTE * range_size(code), LARGEST_INFO);
    uint8_t *info = mem_alloc(size);
    size = info ? target_read(target, header[0], info, size) : 0;
    bool found = false;
    for (size_t start = 0; !found && start < size; start++)
        found = take_tree(tree, (struct nibbles){info, 2 * start, 2 * size, false}, header, range_size(code));
    mem_free(info);
    if (!found)
        inline_tree_free(tree);
    return found;
}

struct inline_stretch inline_tree_at(const struct inline_tree *tree, uint32_t offset)
{
    size_t low = 0, high = tree->stretches.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (tree->stretches.items[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? tree->stretches.items[low - 1] : (struct inline_stretch){.il_offset = PROLOGUE};
}

void inline_tree_free(struct inline_tree *tree)
{
    vec_free(&tree->nodes);
    vec_free(&tree->stretches);
}
