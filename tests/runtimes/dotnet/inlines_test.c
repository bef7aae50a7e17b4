#include "runtimes/dotnet/recorder/inlines.h"
#include "tests/support/fake_memory.h"
#include "tests/support/unit.h"

#define BASE UINT64_C(0x7f0000000000)
#define METHOD(number) (BASE + 0x100000 + UINT64_C(16) * (number))

enum { HEADER = 0, CODE = 0x48, INFO = 0x100, CODE_SIZE = 0x80 };

static uint8_t memory[0x200];
static size_t nibbles;

static void put_nibble(unsigned nibble)
{
    memory[nibbles / 2] |= nibble << nibbles % 2 * 4;
    nibbles++;
}

static void put_unsigned(uint32_t number)
{
    for (int shift = 30; shift; shift -= 3)
        if (number >> shift)
            put_nibble(8 | (number >> shift & 7));
    put_nibble(number & 7);
}

static void put_difference(int difference)
{
    put_unsigned(difference < 0 ? -2 * difference + 1 : 2 * difference);
}

/* Method 0 inlines 1 and 3, and 1 inlines 2. Each number is a difference from the last.
 */
static void build(size_t bytes_before)
{
    static const int nodes[][3] = {{1, 3, 0}, {6, -1, 0}, {-3, -2, 0}, {7, 0, 1}};
    static const int stretches[][3] = {{4, 0, 2}, {12, 2, 1}, {16, 1, 0}, {8, -3, 10}};
    memset(memory, 0, sizeof memory);
    memcpy(memory + HEADER, (uint64_t[]){BASE + INFO, 0, 0, METHOD(0)}, 4 * sizeof(uint64_t));
    memcpy(memory + CODE - sizeof(uint64_t), &(uint64_t){BASE + HEADER}, sizeof(uint64_t));
    memset(memory + INFO, 0x21, bytes_before);
    nibbles = 2 * (INFO + bytes_before);
    put_unsigned(COUNT_OF(nodes));
    put_unsigned(COUNT_OF(stretches));
    for (size_t i = 0; i < COUNT_OF(nodes); i++) {
        for (unsigned shift = 0; shift < 64; shift += 4)
            put_nibble(METHOD(i) >> shift & 0xf);
        for (size_t field = 0; field < 3; field++)
            put_difference(nodes[i][field]);
    }
    for (size_t i = 0; i < COUNT_OF(stretches); i++) {
        put_unsigned(stretches[i][0]);
        put_difference(stretches[i][1]);
        put_difference(stretches[i][2]);
        put_unsigned(0);
    }
}

static bool read_tree(struct inline_tree *tree, uint64_t code_size)
{
    struct fake_memory fake = fake_memory((struct code){BASE, memory, sizeof memory});
    return inline_tree_read(tree, &fake.target, (struct range){BASE + CODE, BASE + CODE + code_size});
}

START_TEST(tree_is_found_behind_whatever_comes_first)
{
    struct inline_tree tree;
    build(_i);
    ck_assert(read_tree(&tree, CODE_SIZE));
    ck_assert_uint_eq(inline_tree_at(&tree, 3).node, 0);
    ck_assert_uint_gt(inline_tree_at(&tree, 3).il_offset, LAST_IL_OFFSET);
    ck_assert_uint_eq(inline_tree_at(&tree, 31).node, 2);
    ck_assert_uint_eq(inline_tree_at(&tree, 32).node, 3);
    ck_assert_uint_eq(inline_tree_at(&tree, 40).il_offset, 11);
    for (size_t i = 0; i < 4; i++) {
        ck_assert_uint_eq(tree.nodes.items[i].method, METHOD(i));
        ck_assert_uint_eq(tree.nodes.items[i].parent, i == 2);
    }
    inline_tree_free(&tree);
}

START_TEST(tree_of_longer_code_is_refused)
{
    struct inline_tree tree;
    build(0);
    ck_assert(!read_tree(&tree, 39));
    ck_assert_uint_eq(tree.nodes.count, 0);
}

START_TEST(spoilt_tree_has_no_cycle)
{
    uint64_t seed = 1;
    size_t accepted = 0;
    for (int round = 0; round < 3000; round++) {
        struct inline_tree tree;
        build(5);
        memory[INFO + unit_random(&seed) % 64] = unit_random(&seed);
        accepted += read_tree(&tree, CODE_SIZE);
        for (size_t i = 1; i < tree.nodes.count; i++)
            ck_assert(tree.nodes.items[i].parent < i || tree.nodes.items[i].parent == NO_PARENT);
        vec_each (stretch, &tree.stretches)
            ck_assert_uint_lt(stretch->node, tree.nodes.count);
        inline_tree_free(&tree);
    }
    ck_assert_uint_gt(accepted, 1000);
}

void unit_tests(TCase *tests)
{
    tcase_add_loop_test(tests, tree_is_found_behind_whatever_comes_first, 0, 8);
    tcase_add_test(tests, tree_of_longer_code_is_refused);
    tcase_add_test(tests, spoilt_tree_has_no_cycle);
}
