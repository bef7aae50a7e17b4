#include "os/map_query.h"
#include "tests/support/unit.h"

#include <sys/mman.h>

/* Once for each of its ways. */
START_TEST(own_code_is_found_with_its_file)
{
    static struct map_query query;
    struct mapping mapping;
    query.from_text = _i;
    ck_assert_int_eq(map_query_refresh(&query), 0);
    ck_assert(map_query_find(&query, (uintptr_t)unit_tests, PROT_EXEC, &mapping));
    ck_assert(range_holds(mapping.range, (uintptr_t)unit_tests));
    ck_assert_ptr_nonnull(strstr(mapping.path, "map_query_test"));
}

void unit_tests(TCase *tests)
{
    tcase_add_loop_test(tests, own_code_is_found_with_its_file, 0, 2);
}
