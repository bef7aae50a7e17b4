#include "cli/record/unwind/unwinder.h"
#include "ehframe.h"
#include "tests/support/unit.h"

#include <elf.h>

enum { STACK = 0x70000, FILE_START = 0x400000, CODE_SIZE = 32 };

static enum map_change map(struct unwinder *unwinder, uint64_t start, uint64_t end, const char *path)
{
    struct message_mapping *mapping = mem_zalloc(sizeof *mapping + strlen(path) + 1);
    mapping->range = (struct range){start, end};
    mapping->offset = start - FILE_START;
    memcpy(mapping->path, path, strlen(path) + 1);
    enum map_change change = unwinder_map(unwinder, mapping);
    mem_free(mapping);
    return change;
}

START_TEST(only_a_mapping_over_another_file_replaces)
{
    struct unwinder unwinder = {0};
    ck_assert_int_eq(map(&unwinder, FILE_START, FILE_START + 0x2000, "/absent/a"), MAPPING_ADDED);
    ck_assert_int_eq(map(&unwinder, FILE_START + 0x1000, FILE_START + 0x2000, "/absent/a"), MAPPING_SAME);
    ck_assert_int_eq(map(&unwinder, FILE_START, FILE_START + 0x1000, "//anon"), MAPPING_REPLACED);
    ck_assert_int_eq(map(&unwinder, FILE_START, FILE_START + 0x1000, "/memfd:x"), MAPPING_SAME);
    ck_assert_int_eq(map(&unwinder, FILE_START, FILE_START + 0x1000, "/absent/b"), MAPPING_ADDED);
    unwinder_free(&unwinder);
}

/* Walks three frame records in a file with no tables, the second of which is given. */
static size_t walk_records(uint64_t next, uint64_t address)
{
    struct unwinder unwinder = {0};
    map(&unwinder, FILE_START, FILE_START + 0x1000, "/absent/a");
    uint64_t words[] = {STACK + 16, FILE_START + 1, next, address, 0, FILE_START + 3}, out[16];
    struct frame frame = {
        .registers = {[REGISTER_PC] = FILE_START, [REGISTER_SP] = STACK, [REGISTER_FP] = STACK}};
    struct code stack = {STACK, (uint8_t *)words, sizeof words};
    size_t depth = unwinder_walk(&unwinder, frame, stack, out, COUNT_OF(out));
    for (size_t i = 0; i < depth; i++)
        ck_assert_uint_eq(out[i], FILE_START + i);
    unwinder_free(&unwinder);
    return depth;
}

START_TEST(frame_pointers_are_followed_while_they_are_believable)
{
    ck_assert_uint_eq(walk_records(STACK + 32, FILE_START + 2), 4);
    ck_assert_uint_eq(walk_records(STACK + 32, 0x1234), 2);         /* no code */
    ck_assert_uint_eq(walk_records(STACK, FILE_START + 2), 3);      /* a loop */
    ck_assert_uint_eq(walk_records(STACK + 40, FILE_START + 2), 3); /* past the copy */
}

#ifdef __x86_64__
START_TEST(rule_depends_on_the_place_in_the_function)
{
    /* After 4 bytes the frame is 24 bytes, with rbp at its bottom; after 8 there is no return address. */
    static const uint8_t rules[] = {0x44, 0x0e, 24, 0x86, 3, 0x44, 0x07, 16};
    struct bytes bytes = {0};
    long header = ehframe_put(&bytes, EM_X86_64, CODE_SIZE, (struct frame_rules){rules, sizeof rules}, 0);
    struct cfi_table table = {.memory = {ehframe_offset(CODE_SIZE), bytes.items, bytes.count}};
    table.header = code_range(table.memory).end - header;
    uint64_t words[] = {11, 22, 33};
    struct code stack = {STACK, (uint8_t *)words, sizeof words};
    const struct frame start = {.registers = {[REGISTER_SP] = STACK, [REGISTER_FP] = 5}};

    for (int cached = 0; cached < 2; cached++) {
        struct frame frame = start;
        ck_assert_int_eq(cfi_step(&table, 3, stack, &frame), CFI_CALLER);
        ck_assert(frame.registers[REGISTER_PC] == 11 && frame.registers[REGISTER_FP] == 5);
        frame = start;
        ck_assert_int_eq(cfi_step(&table, 4, stack, &frame), CFI_CALLER);
        ck_assert(frame.registers[REGISTER_PC] == 33 && frame.registers[REGISTER_FP] == 11);
        ck_assert_uint_eq(frame.registers[REGISTER_SP], STACK + 24);
        ck_assert_int_eq(cfi_step(&table, 4, stack, &frame), CFI_FAILED);
        ck_assert_int_eq(cfi_step(&table, 8, stack, &frame), CFI_OUTERMOST);
        ck_assert_int_eq(cfi_step(&table, CODE_SIZE, stack, &frame), CFI_NO_RULE);
    }
    vec_free(&bytes);
}
#endif

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, only_a_mapping_over_another_file_replaces);
    tcase_add_test(tests, frame_pointers_are_followed_while_they_are_believable);
#ifdef __x86_64__
    tcase_add_test(tests, rule_depends_on_the_place_in_the_function);
#endif
}
