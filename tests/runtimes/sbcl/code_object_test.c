/* Builds a small heap in SBCL's layout, and reads it whole and damaged. */
#include "runtimes/sbcl/code_object.h"
#include "tests/support/fake_memory.h"
#include "tests/support/unit.h"

enum { HEAP = 0x10000, CODE_WORDS = 16, CONSTANT_WORDS = 8, USER_PACKAGE = 1, SHOP_PACKAGE = 2 };

static uint64_t words[512];
static size_t used;
static struct fake_memory fake;
static struct lisp_heap heap;
static uint64_t code_address;

static uint64_t allocate(const uint64_t *contents, size_t count, unsigned lowtag)
{
    size_t at = used;
    memcpy(words + at, contents, count * LISP_WORD);
    used += align_up(count, 2);
    return HEAP + at * LISP_WORD + lowtag;
}

#define OBJECT(lowtag, ...)                                                                                  \
    allocate((uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / LISP_WORD, lowtag)
#define INSTANCE(...)                                                                                        \
    OBJECT(INSTANCE_LOWTAG, UINT64_C(1) << 32 | sizeof((uint64_t[]){__VA_ARGS__}) / LISP_WORD << 10,         \
           __VA_ARGS__)

static uint64_t string(const char *text)
{
    uint64_t contents[6] = {heap.widetags[LISP_BASE_STRING], 2 * strlen(text)};
    memcpy(contents + 2, text, strlen(text) + 1);
    return allocate(contents, COUNT_OF(contents), OTHER_POINTER_LOWTAG);
}

static uint64_t symbol(uint64_t package, const char *name)
{
    uint64_t text = string(name);
    return OBJECT(OTHER_POINTER_LOWTAG, heap.widetags[LISP_SYMBOL] | package << 8, 0, 0, 0, 0, text);
}

/* One function, named (FLET SHOP::TAX 7), from the file "shop.lisp". */
static void set_up(void)
{
    memset(words, 0, sizeof words);
    used = 0;
    fake = fake_memory((struct code){HEAP, (const uint8_t *)words, sizeof words});
    heap = (struct lisp_heap){&fake.target, .widetags = {0x2d, 0x35, 0x41, 0x89, 0xe1, 0xe5}};
    uint64_t user_name = string("COMMON-LISP-USER"), shop_name = string("SHOP"), file = string("shop.lisp");
    uint64_t user = INSTANCE(user_name), shop = INSTANCE(shop_name), source = INSTANCE(file);
    uint64_t packages = OBJECT(OTHER_POINTER_LOWTAG, heap.widetags[LISP_SIMPLE_VECTOR], 6, 0, user, shop);
    heap.packages = OBJECT(0, packages);
    uint64_t nil = HEAP + used * LISP_WORD + LIST_LOWTAG, name = OBJECT(LIST_LOWTAG, nil, nil);
    const uint64_t parts[] = {14, symbol(SHOP_PACKAGE, "TAX"), symbol(USER_PACKAGE, "FLET")};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        name = OBJECT(LIST_LOWTAG, parts[i], name);
    uint64_t debug_info = INSTANCE(name, source, 0, 0, 0);

    code_address = HEAP + used * LISP_WORD;
    uint64_t code[CODE_WORDS] = {(uint64_t)CODE_WORDS << 32 | heap.widetags[LISP_CODE],
                                 (uint64_t)CONSTANT_WORDS * LISP_WORD, 0, debug_info, name};
    code[10] = 10 << 8 | heap.widetags[LISP_SIMPLE_FUN];
    code[11] = code_address + (uint64_t)12 * LISP_WORD;
    /* The entry's offset, one entry, and the trailer's size. */
    code[CODE_WORDS - 1] = 16 | UINT64_C(1) << (32 + 5) | UINT64_C(8) << 48;
    allocate(code, CODE_WORDS, 0);
}

START_TEST(code_is_found_from_an_instruction_and_named)
{
    struct lisp_code code;
    struct bytes name = {0};
    ck_assert(lisp_code_find(&heap, code_address + 100, &code));
    ck_assert(code.range.start == code_address && code.entries.count == 1);
    ck_assert_uint_eq(code.entries.items[0].range.start, code_address + 96);
    ck_assert(lisp_put_name(&heap, code.entries.items[0].name, &name) &&
              lisp_put_string(&heap, code.file, &name));
    ck_assert_int_eq(vec_push(&name, 0), 0);
    ck_assert_str_eq((char *)name.items, "(flet shop::tax 7)shop.lisp");
    vec_free(&name);
    lisp_code_free(&code);
}

START_TEST(address_outside_the_instructions_has_no_code)
{
    struct lisp_code code;
    ck_assert(!lisp_code_find(&heap, code_address + 40, &code));
    ck_assert(!lisp_code_find(&heap, code_address + 200, &code));
}

START_TEST(copy_that_the_collector_left_behind_is_no_code)
{
    struct lisp_code code;
    uint64_t copy = allocate(words + (code_address - HEAP) / LISP_WORD, CODE_WORDS, 0);
    ck_assert(!lisp_code_read(&heap, copy, &code));
}

START_TEST(damaged_heap_is_read_within_bounds)
{
    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        set_up();
        for (int i = 0; i < 3; i++) {
            size_t at = unit_random(&seed) % used;
            words[at] = unit_random(&seed) % 2 ? words[unit_random(&seed) % used]
                                               : words[at] ^ UINT64_C(1) << unit_random(&seed) % 64;
        }
        struct lisp_code code;
        struct bytes name = {0};
        if (lisp_code_find(&heap, code_address + 100, &code))
            ck_assert(range_holds(code.text, code_address + 100) && code.text.end <= code.range.end);
        vec_each (entry, &code.entries)
            lisp_put_name(&heap, entry->name, &name);
        ck_assert_uint_lt(name.count, 16384);
        ck_assert_uint_lt(fake.reads, 50000);
        vec_free(&name);
        lisp_code_free(&code);
    }
}

void unit_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, NULL);
    tcase_add_test(tests, code_is_found_from_an_instruction_and_named);
    tcase_add_test(tests, address_outside_the_instructions_has_no_code);
    tcase_add_test(tests, copy_that_the_collector_left_behind_is_no_code);
    tcase_add_test(tests, damaged_heap_is_read_within_bounds);
}
