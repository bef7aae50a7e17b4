#include "runtimes/hotspot/java_name.h"
#include "tests/support/unit.h"

static char out[128];

START_TEST(method_reads_as_in_source)
{
    java_method_name("Ljava/util/Map$Entry;", "put", "(Ljava/lang/Object;[[IZ)V", out, sizeof out);
    ck_assert_str_eq(out, "java.util.Map$Entry.put(java.lang.Object, int[][], boolean)");
    java_method_name("LWork$$Lambda.0x01;", "run", "()V", out, sizeof out);
    ck_assert_str_eq(out, "Work$$Lambda/0x01.run()");
}

START_TEST(source_lies_in_its_package)
{
    java_source_path("Ljava/util/Map$Entry;", "Map.java", out, sizeof out);
    ck_assert_str_eq(out, "java/util/Map.java");
    java_source_path("LWork;", "Work.java", out, sizeof out);
    ck_assert_str_eq(out, "Work.java");
}

START_TEST(long_names_are_cut)
{
    java_method_name("Ljava/util/Map;", "put", "(I)V", out, 8);
    ck_assert_str_eq(out, "java.ut");
    java_source_path("Ljava/util/Map;", "Map.java", out, 8);
    ck_assert_str_eq(out, "java/ut");
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, method_reads_as_in_source);
    tcase_add_test(tests, source_lies_in_its_package);
    tcase_add_test(tests, long_names_are_cut);
}
