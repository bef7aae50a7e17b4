/* The list of names that PHP's processes share. */
#include "runtimes/php/code_list.h"
#include "tests/support/unit.h"

static struct php_code_list list;
static struct bytes names;

static void add(uint64_t start, uint64_t end, const char *name)
{
    php_code_list_add(&list, (struct perfmap_line){{start, end}, text_of(name)});
}

static void take(void *context, const struct reported_symbol *symbol)
{
    (void)context;
    bytes_printf(&names, "%s ", symbol->name);
}

static void look_up(const struct code_question *question)
{
    php_code_list_look_up(&list, question);
}

static void expect(struct lookups *lookups, const char *wanted)
{
    names.count = 0;
    lookups_ask(lookups, NULL, (struct symbol_sink){NULL, take});
    vec_push(&names, 0);
    ck_assert_str_eq((char *)names.items, wanted);
    lookups_end_scan(lookups);
}

START_TEST(code_is_named_once_it_is_written_and_not_after_a_restart)
{
    struct lookups lookups = {.look_up = look_up};
    php_code_list_set_writing(&list, true);
    add(0x100, 0x110, "stub");
    add(0x110, 0x200, "one");
    add(0x200, 0x300, "two");
    lookups_add(&lookups, (struct range){0x118, 0x280});
    expect(&lookups, "");
    php_code_list_set_writing(&list, false);
    expect(&lookups, "one two ");
    expect(&lookups, "");

    add(0x110, 0x120, "new");
    lookups_add(&lookups, (struct range){0x100, 0x300});
    expect(&lookups, "stub new ");
    expect(&lookups, "");
    expect(&lookups, "");
    ck_assert_uint_eq(lookups.unnamed.count, 0);
    lookups_free(&lookups);
    vec_free(&names);
}
END_TEST

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, code_is_named_once_it_is_written_and_not_after_a_restart);
}
