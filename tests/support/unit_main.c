/* Runs the tests of one unit test program. */
#include "tests/support/unit.h"

#include <errno.h>

enum { HANG_SECONDS = 120 };

int main(void)
{
    Suite *suite = suite_create(program_invocation_short_name);
    TCase *tests = tcase_create("unit");
    tcase_set_timeout(tests, HANG_SECONDS);
    unit_tests(tests);
    suite_add_tcase(suite, tests);

    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed != 0;
}
