/* A jitdump that arrives in pieces. */
#include "jitdump.h"
#include "runtimes/bun/dump_stream.h"
#include "tests/support/unit.h"

START_TEST(loads_come_out_whatever_the_pieces)
{
    static char long_name[3 * NAME_LIMIT];
    static const uint8_t code[5000];
    memset(long_name, 'x', sizeof long_name - 1);
    const char *const names[] = {"first", long_name, ""};
    struct bytes dump = {0};
    jitdump_put_header(&dump, &(struct jitdump_header){0});
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        jitdump_put_load(&dump, 7,
                         &(struct jitdump_load){.name = names[i], .code = {0x1000 + i, code, sizeof code}});
        jitdump_put_move(&dump, 8, &(struct jitdump_move){0});
    }
    for (size_t piece = 1; piece < 2 * dump.count; piece = piece * 3 / 2 + 1) {
        struct dump_stream stream = {0};
        size_t loads = 0;
        for (size_t at = 0; at < dump.count; at += piece) {
            for (struct text rest = {(char *)dump.items + at, MIN(piece, dump.count - at)};
                 dump_stream_next(&stream, &rest); loads++) {
                ck_assert_uint_eq(stream.start.load.address, 0x1000 + loads);
                ck_assert_uint_eq(strlen(stream.start.name),
                                  strnlen(names[loads % COUNT_OF(names)], NAME_LIMIT - 1));
            }
        }
        ck_assert_uint_eq(loads, COUNT_OF(names));
    }
    vec_free(&dump);
}
END_TEST

START_TEST(noise_gives_only_terminated_names)
{
    uint64_t seed = 1;
    struct dump_stream stream = {0};
    size_t loads = 0;
    for (int i = 0; i < 2000; i++) {
        uint32_t words[32];
        for (size_t word = 0; word < COUNT_OF(words); word++)
            words[word] = unit_random(&seed) % 3 ? 0 : unit_random(&seed) % 32 * sizeof *words;
        for (struct text rest = {(char *)words, sizeof words}; dump_stream_next(&stream, &rest); loads++)
            ck_assert_ptr_nonnull(memchr(stream.start.name, '\0', sizeof stream.start.name));
    }
    ck_assert_uint_gt(loads, 0);
}
END_TEST

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, loads_come_out_whatever_the_pieces);
    tcase_add_test(tests, noise_gives_only_terminated_names);
}
