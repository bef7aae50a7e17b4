#include "cli/record/greeting_order.h"
#include "tests/support/unit.h"

enum { PARENT = 100, CHILD, STRANGER };

START_TEST(program_waits_for_the_fork_before_it_and_a_child_for_its_parent)
{
    enum { SILENT = 3, FORKED, EXECUTED, GRANDCHILD };
    struct greeting_order order = {0};
    greeting_order_add(&order, SILENT, STRANGER);
    greeting_order_add(&order, FORKED, PARENT);
    greeting_order_add(&order, EXECUTED, PARENT);
    greeting_order_add(&order, GRANDCHILD, CHILD);
    ck_assert(greeting_order_is_due(&order, FORKED, PARENT, 0));
    ck_assert(!greeting_order_is_due(&order, EXECUTED, PARENT, 0));

    greeting_order_remove(&order, FORKED);
    ck_assert(greeting_order_is_due(&order, EXECUTED, PARENT, 0));
    ck_assert(!greeting_order_is_due(&order, GRANDCHILD, CHILD, PARENT));

    greeting_order_remove(&order, EXECUTED);
    ck_assert(greeting_order_is_due(&order, GRANDCHILD, CHILD, PARENT));
    vec_free(&order);
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, program_waits_for_the_fork_before_it_and_a_child_for_its_parent);
}
