/* From the host's notes to lines. */
#include "runtimes/v8/recorder/freed_pages.h"
#include "runtimes/v8/recorder/places.h"
#include "tests/support/fake_memory.h"
#include "tests/support/unit.h"

enum { OBJECT = 0x1001, HEADER = 63, SIZE = 20, CODE = 0x9000, ISOLATE = 0x77, FLAG_BITS = 2 };

static struct v8_catalog catalog;
static struct bytes message;

#define PUT(...) vec_append(&message, &(__VA_ARGS__), sizeof(__VA_ARGS__))

static void put_part(const void *bytes, uint32_t size)
{
    PUT(size);
    vec_append(&message, bytes, size);
}

static void put_number(uint64_t number)
{
    uint8_t bytes[V8_LONGEST_NUMBER];
    vec_append(&message, bytes, v8_write_number(bytes, number));
}

/* In pieces of a few bytes. */
static void send(void)
{
    for (size_t at = 0; at < message.count; at += 7) {
        struct {
            struct v8_piece piece;
            uint8_t bytes[7];
        } note = {{ISOLATE, at == 0, at + 7 >= message.count}, {0}};
        size_t size = MIN(message.count - at, sizeof note.bytes);
        memcpy(note.bytes, message.items + at, size);
        v8_catalog_take(&catalog, (const uint8_t *)&note, sizeof note.piece + size);
    }
    message.count = 0;
}

/* Its lines end at 10, 210 and 220. */
static void put_script(uint64_t identity)
{
    vec_push(&message, V8_SCRIPT_MESSAGE);
    PUT((struct v8_script_message){{1, identity}, 100});
    put_number(10);
    put_number(200);
    put_number(10);
}

/* It starts at place 5, and is at 215 from offset 3 on. */
static void put_bytecode(uint64_t identity)
{
    static const uint8_t positions[] = {0, 6 * 4, 4 << FLAG_BITS, (210 * 4 & 0x7f) | 0x80, 210 * 4 >> 7};
    vec_push(&message, V8_BYTECODE_MESSAGE);
    PUT((struct v8_bytecode_message){
        OBJECT, {OBJECT + HEADER, OBJECT + HEADER + SIZE}, {1, identity}, 1, FLAG_BITS});
    put_part("JS:~f a:101:5", 13);
    put_part(positions, sizeof positions);
}

/* A prologue of 10 bytes, and then 20 for each of a wide and a plain bytecode. */
static void put_baseline(void)
{
    vec_push(&message, V8_CODE_MESSAGE);
    PUT((struct v8_code_message){{CODE, CODE + 50}, OBJECT, .flag_bits = FLAG_BITS});
    put_part("JS:^f a:101:5", 13);
    put_part((uint8_t[]){10, 20, 20}, 3);
    put_part((uint8_t[]){0, 2, 9, 9, 2, 9}, 6);
}

static void set_up(void)
{
    catalog = (struct v8_catalog){0};
    put_script(5);
    send();
    put_bytecode(5);
    send();
}

static void tear_down(void)
{
    v8_catalog_free(&catalog);
    vec_free(&message);
}

START_TEST(bytecode_has_lines)
{
    struct v8_record *bytecode = v8_catalog_bytecode(&catalog, OBJECT);
    ck_assert_uint_eq(v8_line_in_bytecode(bytecode, 2), 101);
    ck_assert_uint_eq(v8_line_in_bytecode(bytecode, 3), 103);
    ck_assert_ptr_null(v8_catalog_bytecode(&catalog, OBJECT + 8));
}

START_TEST(bytecode_of_a_lost_script_has_none)
{
    put_bytecode(6);
    send();
    ck_assert_uint_eq(v8_line_in_bytecode(v8_catalog_bytecode(&catalog, OBJECT), 3), 0);
}

START_TEST(moved_bytecode_is_in_both_places)
{
    vec_push(&message, V8_MOVE_MESSAGE);
    PUT((struct v8_move_message){OBJECT + HEADER, OBJECT + HEADER + 0x1000});
    send();
    ck_assert_ptr_nonnull(v8_catalog_bytecode(&catalog, OBJECT));
    ck_assert_ptr_eq(v8_catalog_bytecode(&catalog, OBJECT + 0x1000), v8_catalog_bytecode(&catalog, OBJECT));
}

START_TEST(baseline_has_lines_only_with_sizes_that_fit)
{
    uint8_t sizes[] = {1, 1, 2, 1, 1, 3 + _i, 1, 1, 5};
    put_baseline();
    send();
    struct v8_record *code = rangemap_at(&catalog.records, CODE)->pointer;
    ck_assert_uint_eq(v8_line_in_baseline(code, 29, (struct code){0, sizes, sizeof sizes}), _i ? 0 : 101);
    ck_assert_uint_eq(v8_line_in_baseline(code, 30, (struct code){0, sizes, sizeof sizes}), _i ? 0 : 103);
}

START_TEST(corrupt_notes_leave_later_ones_whole)
{
    uint64_t state = 3;
    for (int round = 0; round < 3000; round++) {
        round % 3 == 0 ? put_script(5) : round % 3 == 1 ? put_bytecode(5) : put_baseline();
        ck_assert_uint_gt(message.count, 0);
        message.items[unit_random(&state) % message.count] = unit_random(&state) % (round % 2 ? 5 : 256);
        message.count -= unit_random(&state) % 3;
        send();
        struct v8_record *bytecode = v8_catalog_bytecode(&catalog, OBJECT);
        if (bytecode)
            v8_line_in_bytecode(bytecode, 3);
    }
    put_script(5);
    send();
    put_bytecode(5);
    send();
    ck_assert_uint_eq(v8_line_in_bytecode(v8_catalog_bytecode(&catalog, OBJECT), 3), 103);
}

/* With `_i` the process cannot be read at all, which shows nothing. */
START_TEST(bytecode_on_unmapped_pages_is_forgotten_after_its_last_samples)
{
    enum { PAGE = 4096, COPIES = 600 };
    static const uint8_t mapped[PAGE];
    struct fake_memory fake = fake_memory((struct code){PAGE, mapped, _i ? 0 : sizeof mapped});
    struct v8_freed_pages pages = {0};
    put_bytecode(5);
    send();
    for (uint64_t i = 1; i <= COPIES; i++) {
        vec_push(&message, V8_MOVE_MESSAGE);
        PUT((struct v8_move_message){OBJECT + HEADER, OBJECT + HEADER + i * PAGE});
        send();
    }
    for (uint64_t stamp = 1; stamp <= 2; stamp++)
        v8_freed_pages_tend(&pages, &catalog, &fake.target, PAGE, stamp);
    ck_assert_uint_eq(catalog.records.count, COPIES + 1);
    v8_freed_pages_tend(&pages, &catalog, &fake.target, PAGE, NEVER);
    ck_assert_uint_eq(catalog.records.count, _i ? COPIES + 1 : 1);
    ck_assert_ptr_nonnull(v8_catalog_bytecode(&catalog, OBJECT));
}

void unit_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, bytecode_has_lines);
    tcase_add_test(tests, bytecode_of_a_lost_script_has_none);
    tcase_add_test(tests, moved_bytecode_is_in_both_places);
    tcase_add_loop_test(tests, baseline_has_lines_only_with_sizes_that_fit, 0, 2);
    tcase_add_loop_test(tests, bytecode_on_unmapped_pages_is_forgotten_after_its_last_samples, 0, 2);
    tcase_add_test(tests, corrupt_notes_leave_later_ones_whole);
}
