#include "capture/output/cycles.h"
#include "os/sys.h"
#include "tests/support/unit.h"

#include <unistd.h>

static struct cycles cycles;

/* 0 on a machine with no counter, where every stamp converts to that too. */
START_TEST(backdated_stamp_converts_to_what_the_counter_was)
{
    cycles_at(&cycles, sys_now());
    for (int round = 0; round < 4; round++) {
        uint64_t earliest = cycles_read();
        usleep(2000);
        uint64_t stamp = sys_now();
        usleep(2000);
        uint64_t latest = cycles_read();
        usleep(5000);
        uint64_t count = cycles_at(&cycles, stamp);
        ck_assert(earliest <= count && count <= latest);
    }
}

START_TEST(stamp_converts_alike_after_new_anchors)
{
    uint64_t stamp = sys_now(), count = cycles_at(&cycles, stamp);
    usleep(5000);
    cycles_at(&cycles, sys_now());
    ck_assert_uint_eq(cycles.count, 2);
    ck_assert_uint_eq(cycles_at(&cycles, stamp), count);
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, backdated_stamp_converts_to_what_the_counter_was);
    tcase_add_test(tests, stamp_converts_alike_after_new_anchors);
}
