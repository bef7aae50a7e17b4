/* C++ symbols: long ones, hostile ones, and which are overloads. */
#include "cli/symbols/demangle.h"
#include "cli/symbols/overloads.h"
#include "name.h"
#include "tests/support/unit.h"

#include <stdlib.h>

static void expect(char *got, const char *wanted)
{
    ck_assert_str_eq(got, wanted);
    free(got);
}

START_TEST(signature_has_parameters_and_no_return_type)
{
    expect(symbol_signature("_ZNK4Cart3addEi"), "Cart::add(int) const");
    expect(symbol_signature("_Z3maxIiET_S0_S0_"), "max<int>(int, int)");
    expect(symbol_signature("_Z5parsei.cold"), "parse(int)");
    expect(symbol_signature("parse.part.0"), "parse.part.0");
    expect(symbol_readable("_ZNK4Cart3addEi@@V1"), "Cart::add");
}
END_TEST

/* wide<tag<first>, ...>() */
static char *wide_name(int first, int count)
{
    struct bytes symbol = {0};
    bytes_printf(&symbol, "_Z4wideIJ3tagILi0EE");
    for (int i = 1; i < count; i++)
        bytes_printf(&symbol, "S0_ILi%dEE", i + 1 < count ? i : first);
    bytes_printf(&symbol, "EEvv%c", '\0');
    char *name = symbol_readable((char *)symbol.items);
    vec_free(&symbol);
    return name;
}

START_TEST(long_names_demangle_and_stay_apart)
{
    char *one = wide_name(1, 500), *other = wide_name(2, 500);
    ck_assert_mem_eq(one, "wide<tag<0>, tag<1>, ", 21);
    ck_assert_uint_le(strlen(one), NAME_LIMIT);
    ck_assert_str_ne(one, other);
    free(one);
    free(other);
}
END_TEST

START_TEST(deep_and_exploding_symbols_end)
{
    for (int depth = 1000; depth < 1000000; depth *= 2) {
        struct bytes deep = {0};
        bytes_printf(&deep, "_Z1f");
        for (int i = 0; i < depth; i++)
            vec_push(&deep, 'P');
        bytes_printf(&deep, "i%c", '\0');
        char *name = symbol_signature((char *)deep.items);
        ck_assert_uint_le(strlen(name), NAME_LIMIT);
        free(name);
        vec_free(&deep);
    }
    /* Each parameter is a pair of the one before. */
    struct bytes doubling = {0};
    bytes_printf(&doubling, "_Z1f1pIiiE");
    for (const char *last = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *last; last++)
        bytes_printf(&doubling, "S_IS%c_S%c_E", *last, *last);
    vec_push(&doubling, 0);
    char *name = symbol_signature((char *)doubling.items);
    ck_assert_mem_eq(name, "f(p<int, int>, p<p<int, int>, ", 30);
    free(name);
    vec_free(&doubling);
}
END_TEST

START_TEST(only_other_signatures_of_a_name_are_overloads)
{
    static const struct {
        const char *symbol;
        bool has_overload;
    } cases[] = {
        {"_Z5parse4Text", true},   {"_ZL5parsei", true},      {"_ZN4Cart3getEv", true},
        {"_ZNK4Cart3getEv", true}, {"_ZN4CartC1Ev", true},    {"_ZN4CartC2Ei", true},
        {"_ZN4CartD0Ev", false},   {"_ZN4CartD2Ev", false},   {"_Z4onlyi", false},
        {"_Z4onlyi.cold", false},  {"_Z3maxIiET_S0_", false}, {"_Z3maxIlET_S0_", false},
        {"_ZN3Box3getEi", false},  {"read", false},           {"_Z4read4Text", true},
        {"_ZN4CartplEi", true},    {"_ZN4CartplEd", true},    {"_Z99999999999999999999x", false},
    };
    struct routines routines = {0};
    struct overloads overloads = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        vec_push(&routines, (struct routine){.name = cases[i].symbol});
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        ck_assert_msg(!!overloads_find(&overloads, &routines, &routines.items[i]) == cases[i].has_overload,
                      "%s", cases[i].symbol);
    overloads_free(&overloads);
    routines_free(&routines);
}
END_TEST

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, signature_has_parameters_and_no_return_type);
    tcase_add_test(tests, long_names_demangle_and_stay_apart);
    tcase_add_test(tests, deep_and_exploding_symbols_end);
    tcase_add_test(tests, only_other_signatures_of_a_name_are_overloads);
}
