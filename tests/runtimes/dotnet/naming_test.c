#include "runtimes/dotnet/recorder/naming.h"
#include "tests/support/unit.h"

static const struct {
    const char *spelt, *name, *assembly, *tier;
} methods[] = {
    {"int32 [Shop] Shop.Orders::Parse(string)[OptimizedTier1]", "Shop.Orders.Parse", "Shop", "Tier-1"},
    {"instance void [Core] A.List`1+Enumerator[System.__Canon]::.ctor(class A.List`1<!0>)[PreJIT]",
     "A.List.Enumerator..ctor", "Core", "ReadyToRun"},
    {"class [Core]A.Task`1<int32[]> [My App] Program+<>c::<Main>b__0_0()[QuickJitted]",
     "Program.<>c.<Main>b__0_0", "My App", "Tier-0"},
    {"void [Core] A.Map`2[System.Int32,[B.Key, B]]::Add(!0,int32[])", "A.Map.Add", "Core", NULL},
};

START_TEST(method_is_named_without_types_or_tier)
{
    struct name_fields fields = {0};
    struct text assembly;
    ck_assert(dotnet_split_name(methods[_i].spelt, &fields, &assembly));
    ck_assert_str_eq((char *)fields.name.items, methods[_i].name);
    ck_assert_pstr_eq(fields.tier, methods[_i].tier);
    ck_assert_uint_eq(assembly.size, strlen(methods[_i].assembly));
    ck_assert_mem_eq(assembly.at, methods[_i].assembly, assembly.size);
    vec_free(&fields.name);
}

static const char *const others[] = {"stub GenerateResolveStub<void [A] B::C()>",
                                     "void [A] ILStubClass::IL_STUB_PInvoke()",
                                     "dnnl::impl::kernel",
                                     "::",
                                     " ::",
                                     "] ::",
                                     "jit_0123456789"};

START_TEST(stub_or_foreign_name_is_no_method)
{
    struct name_fields fields = {0};
    struct text assembly;
    ck_assert(!dotnet_split_name(others[_i], &fields, &assembly));
}

void unit_tests(TCase *tests)
{
    tcase_add_loop_test(tests, method_is_named_without_types_or_tier, 0, COUNT_OF(methods));
    tcase_add_loop_test(tests, stub_or_foreign_name_is_no_method, 0, COUNT_OF(others));
}
