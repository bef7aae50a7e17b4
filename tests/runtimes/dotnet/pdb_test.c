#include "runtimes/dotnet/recorder/pdb.h"
#include "tests/support/unit.h"

/* A PDB of one method, in /s/A.cs: line 10 from IL offset 0, a hidden point at 4, line 12 at 6, and 9 at 200.
 */
static const char pdb[] =
    "BSJB\1\0\1\0\0\0\0\0\4\0\0\0PDB\0\0\0\2\0"
    "\x34\0\0\0\x2c\0\0\0#~\0\0"
    "\x60\0\0\0\x24\0\0\0#Blob\0\0\0"
    "\0\0\0\0\2\0\0\1\0\0\0\0\0\0\3\0\0\0\0\0\0\0\0\0\1\0\0\0\1\0\0\0" /* the tables' header */
    "\x08\0\0\0\0\0\0\0"                                               /* Document */
    "\1\0\x0d\0"                                                       /* MethodDebugInformation */
    "\0\1s\4A.cs\4/\0\1\3"                                             /* the path's parts */
    "\x14\0\0\0\5\x0a\1\4\0\0\2\0\5\4\0\x80\xc2\0\5\x7b\0\0\0";

START_TEST(method_has_its_file_and_the_line_of_each_statement)
{
    struct metadata read;
    struct bytes file = {0};
    ck_assert(metadata_read(&read, (struct cursor){.at = (const uint8_t *)pdb, .left = sizeof pdb}));
    ck_assert(pdb_file(&read, 1, &file));
    ck_assert_str_eq((char *)file.items, "/s/A.cs");
    static const uint32_t lines[][2] = {{0, 10}, {5, 10}, {6, 12}, {199, 12}, {200, 9}};
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        ck_assert_uint_eq(pdb_line(&read, 1, lines[i][0]), lines[i][1]);
    ck_assert_uint_eq(pdb_line(&read, 2, 0), 0);
    vec_free(&file);
}

START_TEST(spoilt_file_gives_whole_texts_or_none)
{
    uint64_t seed = 1;
    size_t files = 0;
    for (int round = 0; round < 20000; round++) {
        size_t size = round % 8 ? sizeof pdb : unit_random(&seed) % sizeof pdb + 1;
        uint8_t *bytes = mem_copy(pdb, size);
        for (int left = 2; left; left--)
            bytes[unit_random(&seed) % size] = unit_random(&seed);
        struct metadata read;
        struct bytes file = {0}, name = {0};
        if (metadata_read(&read, (struct cursor){.at = bytes, .left = size}) && pdb_file(&read, 1, &file)) {
            files++;
            ck_assert_uint_eq(strlen((char *)file.items), file.count);
            pdb_line(&read, 1, UINT32_MAX);
        }
        ck_assert(!metadata_method_name(&read, 1, &name));
        vec_free(&file);
        vec_free(&name);
        mem_free(bytes);
    }
    ck_assert_uint_gt(files, 1000);
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, method_has_its_file_and_the_line_of_each_statement);
    tcase_add_test(tests, spoilt_file_gives_whole_texts_or_none);
}
