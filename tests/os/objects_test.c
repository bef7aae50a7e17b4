#include "os/objects.h"
#include "tests/support/unit.h"

#include <dlfcn.h>

struct search {
    const char *name;
    void *found;
};

static bool search_object(const struct object *object, void *context)
{
    struct search *search = context;
    search->found = object_function(object, search->name);
    return !search->found;
}

/* The second has several versions, and the last does not exist. */
static const char *const names[] = {"mremap", "pthread_cond_init", "execvpe", "jitspy_has_no_such_function"};

START_TEST(lookup_agrees_with_dlsym)
{
    struct search search = {names[_i], NULL};
    objects_each(search_object, &search);
    ck_assert_ptr_eq(search.found, dlsym(RTLD_DEFAULT, names[_i]));
}

START_TEST(segment_holds_its_own_addresses_only)
{
    struct range ours = objects_segment_at((uintptr_t)search_object);
    ck_assert(range_holds(ours, (uintptr_t)unit_tests));
    ck_assert_uint_eq(range_size(objects_segment_at((uintptr_t)&ours)), 0);
}

void unit_tests(TCase *tests)
{
    tcase_add_loop_test(tests, lookup_agrees_with_dlsym, 0, COUNT_OF(names));
    tcase_add_test(tests, segment_holds_its_own_addresses_only);
}
