#include "runtimes/hotspot/recorder/naming.h"
#include "tests/support/unit.h"

static const struct {
    const char *in_dump, *in_jvm, *method, *shown;
    bool is_glue;
} names[] = {
    {"java.util.Map.put(int, int[])", "java/util/Map", "put", "java.util.Map.put", false},
    {"a.B$$Lambda$14/0x0800c03000.run()", "a/B$$Lambda$14+0x0800c03000", "run", "a.B$$Lambda.run", true},
    {"a.B$$Lambda/0x07f3.run()", "a/B$$Lambda+0x07f3", "run", "a.B$$Lambda.run", true},
    {"a.B$$Lambdas.run()", "a/B$$Lambdas", "run", "a.B$$Lambdas.run", false},
    {"java.lang.invoke.LambdaForm$MH/0x01.invoke(long)", "java/lang/invoke/LambdaForm$MH+0x01", "invoke",
     "java.lang.invoke.LambdaForm$MH.invoke", true},
};

START_TEST(dump_and_jvm_give_one_name)
{
    struct bytes split = {0}, qualified = {0};
    ck_assert(jvm_split_name(names[_i].in_dump, &split));
    jvm_qualify(&qualified, text_of(names[_i].in_jvm), text_of(names[_i].method));
    ck_assert_str_eq((char *)split.items, names[_i].shown);
    ck_assert_str_eq((char *)qualified.items, names[_i].shown);
    ck_assert(jvm_is_glue(names[_i].shown) == names[_i].is_glue);
    vec_free(&split);
    vec_free(&qualified);
}

START_TEST(stubs_are_no_methods)
{
    struct bytes name = {0};
    ck_assert(!jvm_split_name("Interpreter", &name));
    ck_assert(!jvm_split_name("I2C/C2I adapters(0xbb)", &name));
    ck_assert(!jvm_split_name("StubRoutines (1) stub", &name));
}

void unit_tests(TCase *tests)
{
    tcase_add_loop_test(tests, dump_and_jvm_give_one_name, 0, COUNT_OF(names));
    tcase_add_test(tests, stubs_are_no_methods);
}
