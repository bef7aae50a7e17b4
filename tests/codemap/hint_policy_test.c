/* When a hint's name gets a "?", and which of several occupants an address line is for. */
#include "hint_policy.h"
#include "tests/support/unit.h"

enum { SHAPE = 0x3fa9, MOST = 3 };

static const struct {
    struct shape_holder second;
    bool earlier_is_gone, is_shared;
} successions[] = {
    {{0x2000, 0}, false, true},  {{0x2000, 8}, false, true}, {{0x1000, 8}, false, false},
    {{0x2000, 7}, false, false}, {{0x2000, 8}, true, false},
};

START_TEST(only_another_live_function_shares_a_shape)
{
    struct shape_holders holders = {0};
    ck_assert_int_eq(shape_holders_add(&holders, SHAPE, (struct shape_holder){0x1000, 7}, false), 0);
    ck_assert_int_eq(
        shape_holders_add(&holders, SHAPE, successions[_i].second, successions[_i].earlier_is_gone),
        successions[_i].is_shared);
    ck_assert_int_eq(shape_is_shared(&holders, SHAPE), successions[_i].is_shared);
    ck_assert_int_eq(!shape_holders_only(&holders, SHAPE), successions[_i].is_shared);
    shape_holders_free(&holders);
}

static const struct {
    struct address_user lines[MOST], occupants[MOST];
    const char *names; /* for each occupant; "-" for none */
} pairings[] = {
    {{{6, "a"}, {6, "b"}}, {{6, "x"}}, "b "},
    {{{6, "a"}, {6, "b"}}, {{6, "a"}, {6, "b"}}, "a b "},
    {{{6, "a"}, {6, "b"}}, {{6, "x"}, {6, "y"}}, "a b "},
    {{{9, "b"}, {6, "a"}}, {{6, "x"}, {9, "y"}}, "a b "},
    {{{64, "a"}, {64, "b"}}, {{6, "x"}, {9, "y"}}, "a b "},
    {{{6, "a"}}, {{6, "a"}, {6, "y"}}, "a - "},
    {{{6, "a"}}, {{9, "x"}, {6, "y"}}, "- a "},
    {{{6, "a"}, {6, "b"}}, {{6, "x"}, {6, "y"}, {6, "z"}}, "b? b? b? "},
};

static struct address_users list_of(const struct address_user users[MOST])
{
    struct address_users list = {(struct address_user *)users, 0, 0};
    while (list.count < MOST && users[list.count].name)
        list.count++;
    return list;
}

START_TEST(each_occupant_gets_its_own_line)
{
    struct address_users lines = list_of(pairings[_i].lines), occupants = list_of(pairings[_i].occupants);
    struct bytes names = {0};
    for (size_t which = 0; which < occupants.count; which++) {
        struct hint_match match = hint_for_occupant(&lines, &occupants, which);
        ck_assert_int_eq(match.name ? hint_put_name(&names, match, true) : bytes_printf(&names, "-"), 0);
        ck_assert_int_eq(bytes_printf(&names, " "), 0);
    }
    ck_assert_str_eq((char *)names.items, pairings[_i].names);
    vec_free(&names);
}

void unit_tests(TCase *tests)
{
    tcase_add_loop_test(tests, only_another_live_function_shares_a_shape, 0, COUNT_OF(successions));
    tcase_add_loop_test(tests, each_occupant_gets_its_own_line, 0, COUNT_OF(pairings));
}
