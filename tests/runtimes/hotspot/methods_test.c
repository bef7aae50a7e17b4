/* Methods in a JVM whose offsets are those of no release. */
#include "runtimes/hotspot/recorder/methods.h"
#include "tests/support/fake_memory.h"
#include "tests/support/unit.h"

enum { BASE = 0x10000, METHOD = BASE, CONST = BASE + 64, POOL = BASE + 256, CLASS = BASE + 384 };
enum {
    CLASS_NAME = BASE + 512,
    NAME = BASE + 576,
    FILE_NAME = BASE + 640,
    COUNTER = BASE + 704,
    LOADER = 0x5000
};
enum { CONST_SIZE = 48, CODE_SIZE = 8 };

static uint8_t bytes[1024];
static struct fake_memory memory;
static struct jvm_layout layout;
static struct jvm_methods methods;

static void set(uint64_t address, uint64_t value, size_t size)
{
    memcpy(bytes + (address - BASE), &value, size);
}

static void set_symbol(uint64_t address, const char *text)
{
    set(address, strlen(text), 2);
    memcpy(bytes + (address - BASE) + 4, text, strlen(text) + 1);
}

static void set_up(void)
{
    memset(bytes, 0, sizeof bytes);
    memory = fake_memory((struct code){BASE, bytes, sizeof bytes});
    layout = (struct jvm_layout){
        &memory.target,        .method_const = {16, 8},         .const_pool = {0, 8},
        .const_words = {8, 4}, .const_flags = {12, 2},          .const_code_size = {14, 2},
        .const_name = {16, 2}, .pool_holder = {8, 8},           .pool_source_file = {16, 2},
        .class_name = {0, 8},  .class_loader = {8, 8},          .symbol_length = {0, 2},
        .symbol_body = {4, 1}, .const_method_size = CONST_SIZE, .pool_size = 24};
    methods = (struct jvm_methods){&layout, .unloading = {.is_open = true, .counter = COUNTER}};
    const uint64_t words[][2] = {{METHOD + 16, CONST},
                                 {CONST, POOL},
                                 {CONST + 8, 8 | 1ULL << 32 | (uint64_t)CODE_SIZE << 48},
                                 {CONST + 16, 1},
                                 {CONST + CONST_SIZE + CODE_SIZE, 5 | (4 << 3 | 1) << 8},
                                 {POOL + 8, CLASS},
                                 {POOL + 16, 2},
                                 {POOL + 32, NAME},
                                 {POOL + 40, FILE_NAME},
                                 {CLASS, CLASS_NAME},
                                 {CLASS + 8, LOADER}};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        set(words[i][0], words[i][1], sizeof(uint64_t));
    set_symbol(CLASS_NAME, "shop/Orders");
    set_symbol(NAME, "parse");
    set_symbol(FILE_NAME, "Orders.java");
}

static void tear_down(void)
{
    jvm_methods_free(&methods);
}

static const char *name_at(uint64_t sampled, uint64_t now)
{
    const struct jvm_method *method = jvm_methods_find(&methods, METHOD, (struct jvm_times){sampled, now});
    return method ? method->source.name : "none";
}

START_TEST(method_has_name_file_and_lines)
{
    const struct jvm_method *method = jvm_methods_find(&methods, METHOD, (struct jvm_times){10, 20});
    ck_assert_str_eq(method->source.name, "shop.Orders.parse");
    ck_assert_str_eq(method->source.file, "shop/Orders.java");
    ck_assert_uint_eq(method->source.first_line, 5);
    ck_assert_uint_eq(jvm_lines_find(&method->lines, 4), 6);
}

START_TEST(samples_before_the_last_read_cost_no_read)
{
    name_at(10, 20);
    memory.reads = 0;
    ck_assert_str_eq(name_at(19, 21), "shop.Orders.parse");
    ck_assert_uint_eq(memory.reads, 0);
}

START_TEST(reused_address_names_no_earlier_sample)
{
    name_at(10, 20);
    set_symbol(NAME, "other");
    ck_assert_str_eq(name_at(25, 30), "none");
    ck_assert_str_eq(name_at(31, 40), "shop.Orders.other");
}

START_TEST(after_unloading_only_lasting_loaders_are_trusted)
{
    set(COUNTER, 1, sizeof(uint64_t));
    methods.unloading.lasting[2] = LOADER + _i;
    ck_assert_str_eq(name_at(10, 20), _i ? "none" : "shop.Orders.parse");
    ck_assert_str_eq(name_at(21, 30), "shop.Orders.parse");
}

START_TEST(corrupt_memory_gives_a_whole_method_or_none)
{
    uint64_t state = 7;
    for (int round = 0; round < 3000; round++) {
        tear_down();
        set_up();
        for (int i = 0; i < 12; i++)
            bytes[unit_random(&state) % (COUNTER - BASE)] = unit_random(&state);
        const struct jvm_method *method = jvm_methods_find(&methods, METHOD, (struct jvm_times){10, 20});
        ck_assert(!method ||
                  (strchr(method->source.name, '.') && range_size(method->bytecode) <= UINT16_MAX));
    }
}

void unit_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, method_has_name_file_and_lines);
    tcase_add_test(tests, samples_before_the_last_read_cost_no_read);
    tcase_add_test(tests, reused_address_names_no_earlier_sample);
    tcase_add_loop_test(tests, after_unloading_only_lasting_loaders_are_trusted, 0, 2);
    tcase_add_test(tests, corrupt_memory_gives_a_whole_method_or_none);
}
