/* Copies vmprof's list of frames. Its head is one of PyPy's few thread-local variables: the one that leads to
 * such a list. */
#include "runtimes/pypy/vmprof.h"
#include "runtimes/walk.h"
#include "sample_ring.h"

#include <elf.h>
#include <stdatomic.h>

#include "os/machine.h"

enum { MOST_VARIABLES = 32, SHORTEST_PROOF = 2, ID_STEP = 4 };

struct pypy_walker {
    _Atomic size_t head_place; /* from the start of the thread's block, plus 1; 0 until learned */
};

static bool read_node(struct walk *walk, uint64_t address, struct vmprof_node *node)
{
    if (address % sizeof address || !walk_read(walk, address, node, sizeof *node))
        return false;
    if (node->kind == VMPROF_JITTED_TAG)
        return node->value + VMPROF_NODE_OFFSET == address;
    return node->kind == VMPROF_CODE_TAG && node->value && node->value % ID_STEP == 0;
}

static bool leads_to_list(struct walk *walk, uint64_t place)
{
    struct vmprof_node node = {.next = walk_word(walk, place)};
    size_t length = 0;
    for (; node.next && length < WALK_MAX_DEPTH; length++)
        if (!read_node(walk, node.next, &node))
            return false;
    return length >= SHORTEST_PROOF;
}

static bool learn_head(struct pypy_walker *pypy, struct walk *walk)
{
    for (size_t at = 0; at < MIN(range_size(walk->tls), MOST_VARIABLES * sizeof(uint64_t));
         at += sizeof(uint64_t)) {
        if (leads_to_list(walk, walk->tls.start + at)) {
            pypy->head_place = at + 1;
            return true;
        }
    }
    return false;
}

/* Generated code that is not running has called out, and the return address lies below its frame. */
static uint64_t address_in_code(struct walk *walk, uint64_t stack_pointer)
{
    return walk->registers[REGISTER_SP] >= stack_pointer
               ? walk->registers[REGISTER_PC]
               : walk_word(walk, stack_pointer - sizeof(uint64_t)) - 1;
}

static enum walk_result walk_pypy(struct walk *walk)
{
    struct pypy_walker *pypy = walk->state;
    if (!range_size(walk->tls))
        return WALK_NONE;
    if (!pypy->head_place && !learn_head(pypy, walk))
        return WALK_LEARNING;
    struct vmprof_node node = {.next = walk_word(walk, walk->tls.start + pypy->head_place - 1)};
    if (!node.next)
        return WALK_NONE;
    for (uint64_t address; (address = node.next);) {
        if (!read_node(walk, address, &node))
            return WALK_CUT;
        bool is_compiled = node.kind == VMPROF_JITTED_TAG;
        struct walk_frame frame = {.function = is_compiled ? address_in_code(walk, node.value) : node.value,
                                   .anchor = address,
                                   .flags = is_compiled ? WALK_COMPILED : 0};
        if (!walk_push(walk, frame))
            return WALK_CUT;
    }
    return WALK_WHOLE;
}

static bool attach(const struct walk_image *image, struct walk_runtime *runtime)
{
    (void)image;
    *runtime = (struct walk_runtime){.language = "Python", .tier = PYPY_TIER};
    return HOST_MACHINE == EM_X86_64;
}

RUNTIME_WALKER(pypy, .symbol = "pypy_main_startup", .state_size = sizeof(struct pypy_walker),
               .attach = attach, .walk = walk_pypy);
