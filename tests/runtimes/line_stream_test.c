/* The stream that stands in for a runtime's map or log. */
#include "runtimes/line_stream.h"
#include "tests/support/unit.h"

#include <sys/stat.h>

static size_t sizes[8], count;

static void take(uint64_t stream, struct text line)
{
    ck_assert_uint_gt(stream, 0);
    ck_assert(!line.size || (line.at[0] == '<' && line.at[line.size - 1] == '>'));
    sizes[count++ % COUNT_OF(sizes)] = line.size;
}

START_TEST(lines_of_any_length_come_whole_and_no_descriptor_stays)
{
    FILE *file = line_stream_open(take, true);
    struct stat status;
    int descriptor = fileno(file);
    ck_assert(fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode));
    fprintf(file, "<>\n\n<%1000000s>\n<a>\n<half", "");
    ck_assert_int_eq(fflush(file), 0);
    ck_assert_int_ne(fstat(descriptor, &status), 0);
    ck_assert_int_eq(fclose(file), 0);
    const size_t wanted[] = {2, 0, 1000002, 3};
    ck_assert_uint_eq(count, COUNT_OF(wanted));
    ck_assert_mem_eq(sizes, wanted, sizeof wanted);
}
END_TEST

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, lines_of_any_length_come_whole_and_no_descriptor_stays);
}
