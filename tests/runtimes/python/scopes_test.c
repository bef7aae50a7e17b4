#include "runtimes/python/recorder/scopes.h"
#include "tests/support/unit.h"

START_TEST(definitions_are_named_as_python_names_them)
{
    static const struct {
        const char *line, *name;
    } lines[] = {
        {"class Orders(Base):\n", "Orders"},
        {"    '''It's\n", NULL},
        {"def not_code(): '''\n", NULL},
        {"# a comment (\n", NULL},
        {"\n", NULL},
        {"    @wraps(\")\",\n", "Orders."},
        {"other)\n", NULL},
        {"    async def parse (self):\n", "Orders.parse"},
        {"        text = '' + \\\n", NULL},
        {"'\\''\n", NULL},
        {"        def inner(): pass\n", "Orders.parse.<locals>.inner"},
        {"    default = 1\n", NULL},
        {"    def load(self): pass\n", "Orders.load"},
        {"if True:\n", NULL},
        {"    def free(): pass", "free"},
    };
    struct python_scopes scopes = {0};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        char name[WALK_TEXT_SIZE];
        ck_assert_pstr_eq(python_scopes_take(&scopes, lines[i].line, name) ? name : NULL, lines[i].name);
    }
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, definitions_are_named_as_python_names_them);
}
