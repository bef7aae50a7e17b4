#include "capture/watcher/regions.h"
#include "tests/support/unit.h"

#include <sys/mman.h>

enum { RX = PROT_READ | PROT_EXEC, RWX = RX | PROT_WRITE };

static const struct {
    const char *path;
    int prot;
    bool shared;
    unsigned state;
} kinds[] = {
    {"", RWX, false, RWX},
    {"[anon:v8]", RX, false, RX},
    {"[heap]", RWX, false, RWX | REGION_HIDING},
    {"/memfd:vmem (deleted)", RX, true, RX | REGION_SHARED | REGION_FILE},
    {"/dev/zero (deleted)", RX, true, RX | REGION_SHARED | REGION_FILE | REGION_HIDING},
    {"/usr/lib/lisp.core", RWX, false, RWX | REGION_FILE | REGION_HIDING | REGION_IMAGE},
    {"/usr/lib/System.dll", RX, false, REGION_NONE},
    {"/tmp/jit-12.dump (deleted)", RX, false, REGION_NONE},
    {"[vdso]", RX, false, REGION_NONE},
    {"[stack]", RWX, false, REGION_NONE},
};

START_TEST(mappings_are_told_apart_by_name_and_kind)
{
    struct mapping mapping = {{4096, 8192}, kinds[_i].prot, kinds[_i].shared, .path = kinds[_i].path};
    struct target *self = target_open_self();
    ck_assert_uint_eq(regions_classify(self, mapping), kinds[_i].state);
    target_close(self);
}

START_TEST(program_text_is_no_region_even_when_writable)
{
    struct target *self = target_open_self();
    struct mapping mapping;
    ck_assert_int_eq(target_refresh_mappings(self), 0);
    ck_assert(target_find_mapping(self, (uintptr_t)unit_tests, PROT_EXEC, &mapping));
    ck_assert(range_holds(mapping.range, (uintptr_t)unit_tests));
    ck_assert_ptr_nonnull(strstr(mapping.path, "regions_test"));
    mapping.prot = RWX;
    ck_assert_uint_eq(regions_classify(self, mapping), REGION_NONE);
    target_close(self);
}

START_TEST(flipping_a_part_and_back_leaves_one_region)
{
    static struct regions regions;
    regions_add(&regions, (struct region){{100, 400}, RX}, 7, 0);
    regions_change(&regions, (struct range){200, 300}, PROT_EXEC, PROT_WRITE);
    ck_assert_uint_eq(regions.state.count, 3);
    regions_change(&regions, (struct range){0, 300}, PROT_WRITE, PROT_EXEC);
    ck_assert_uint_eq(regions.state.count, 1);

    struct range rest = {50, 500}, gap;
    ck_assert(regions_next_gap(&regions, &rest, &gap) && gap.start == 50 && gap.end == 100);
    ck_assert(regions_next_gap(&regions, &rest, &gap) && gap.start == 400 && gap.end == 500);
    ck_assert(!regions_next_gap(&regions, &rest, &gap));
}

void unit_tests(TCase *tests)
{
    tcase_add_loop_test(tests, mappings_are_told_apart_by_name_and_kind, 0, COUNT_OF(kinds));
    tcase_add_test(tests, program_text_is_no_region_even_when_writable);
    tcase_add_test(tests, flipping_a_part_and_back_leaves_one_region);
}
