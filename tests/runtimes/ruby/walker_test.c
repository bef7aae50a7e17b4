/* The walker on a Ruby whose offsets are those of no release. */
#include "runtimes/ruby/walker.h"
#include "tests/support/fake_walk.h"

enum { FROZEN = 1 << 11, EMBEDDED_ARRAY = 1 << 13, CLASS_NAME = 72, CLASS_ATTACHED = 48 };
enum {
    BODY_LOCATION = 40,
    BODY_LINES = BODY_LOCATION + 48,
    FRAME_SIZE = 80,
    TAG_LINK = 96,
    STACK_WORDS = 256
};
enum { SORT_SERIAL = 200, SORT_ID = SORT_SERIAL << 4 | 1, INSTRUCTIONS = 8 };

static struct fake_heap heap;
static struct ruby ruby;
static uint64_t context, top, leaf_label;

static enum walk_result walk(struct walk *walk)
{
    return ruby_walk(&ruby, walk);
}

static uint64_t string(const char *text)
{
    uint64_t address = fake_alloc(&heap, 64);
    memcpy(fake_bytes(&heap, address), (uint64_t[]){RUBY_STRING | FROZEN, 0, strlen(text)}, 24);
    memcpy(fake_bytes(&heap, address + 24), text, strlen(text));
    return address;
}

static uint64_t class(const char *name, uint64_t *singleton)
{
    uint64_t address = fake_alloc(&heap, 256);
    *singleton = fake_alloc(&heap, 256);
    fake_set(&heap, address, RUBY_CLASS);
    fake_set(&heap, address + 8, *singleton);
    fake_set(&heap, address + CLASS_NAME, string(name));
    fake_set(&heap, *singleton, RUBY_CLASS);
    fake_set(&heap, *singleton + CLASS_ATTACHED, address);
    return address;
}

static struct range symbols(void)
{
    uint64_t entries = fake_alloc(&heap, 4096) + 24;
    fake_set(&heap, entries + '+' * UINT64_C(16), string("+"));
    fake_set(&heap, entries + '-' * UINT64_C(16), string("-"));
    fake_set(&heap, entries + SORT_SERIAL * UINT64_C(16), string("sort"));
    uint64_t chunk = fake_words(&heap, RUBY_DATA, 0, 0, entries - 24, 0, 0);
    uint64_t data =
        fake_words(&heap, 0, 4000, fake_words(&heap, RUBY_ARRAY | EMBEDDED_ARRAY | 1 << 15, 0, chunk, 0, 0));
    return (struct range){data, data + 24};
}

/* Returns its environment. */
static uint64_t push(enum ruby_frame_kind kind, uint64_t flags, uint64_t owner, uint64_t outer)
{
    uint64_t method = owner ? fake_words(&heap, RUBY_IMEMO, 0, 0, SORT_ID, owner) : 0;
    uint64_t environment = fake_words(&heap, method, outer | 1, (uint64_t)kind << 16 | flags | 1) + 16;
    top -= FRAME_SIZE;
    fake_set(&heap, top + offsetof(struct ruby_frame, environment), environment);
    fake_set(&heap, context + offsetof(struct ruby_context, frame), top);
    return environment;
}

/* Each two words are a line, and the frame on top stands in the second. */
static void run(uint64_t label, const char *base_label, uint32_t line)
{
    uint64_t body = fake_alloc(&heap, 256), instructions = fake_alloc(&heap, INSTRUCTIONS * sizeof body),
             ranks = 0;
    for (uint64_t i = 0; i < INSTRUCTIONS; i++)
        ranks |= (i / 2 + 1) << 7 * i;
    uint32_t entries[16] = {line, 0, 0, 0, line + 1, 0, 0, 0, line + 2, 0, 0, 0, line + 3};
    memcpy(fake_bytes(&heap, body), (uint64_t[]){(uint64_t)INSTRUCTIONS << 32, instructions}, 16);
    memcpy(fake_bytes(&heap, body + BODY_LOCATION),
           (uint64_t[]){string("app.rb"), string(base_label), label, line}, 32);
    memcpy(fake_bytes(&heap, body + BODY_LINES),
           (uint64_t[]){fake_copy(&heap, entries, sizeof entries), 0, 4, fake_words(&heap, ranks)}, 32);
    fake_set(&heap, top + offsetof(struct ruby_frame, sequence), fake_words(&heap, RUBY_IMEMO, 0, 0, body));
    fake_set(&heap, top, instructions + 4 * sizeof body);
}

static uint64_t tag(size_t depth, bool is_entry, uint64_t outer)
{
    fake_set(&heap, fake_stack(depth), 0x24);
    fake_set(&heap, fake_stack(depth) + 8, is_entry ? 4 : 0x77);
    fake_set(&heap, fake_stack(depth) + TAG_LINK, outer);
    return fake_stack(depth);
}

static void forget(void)
{
    ruby = (struct ruby){.exports = ruby.exports};
}

static void learn(void)
{
    static const char *const names[] = {"Kernel", "String", "Range", "Array"};
    memset(&heap, 0, sizeof heap);
    forget();
    uint64_t array = 0, singleton;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        ruby.exports.classes[i].variable = fake_words(&heap, array = class(names[i], &singleton));
        ruby.exports.classes[i].name = names[i];
    }
    ruby.exports.data = symbols();
    uint64_t stack = fake_alloc(&heap, STACK_WORDS * sizeof stack), orders = class("Orders", &singleton);
    top = stack + STACK_WORDS * sizeof stack;
    context = fake_words(&heap, stack, STACK_WORDS, 0, tag(512, true, tag(1024, false, tag(2048, true, 0))));
    heap.tls.start = fake_words(&heap, 0, orders, context);
    heap.tls.end = heap.tls.start + 24;

    push(RUBY_DUMMY_FRAME, RUBY_IS_LOCAL, 0, 0);
    push(RUBY_EVAL_FRAME, RUBY_IS_LOCAL | RUBY_IS_ENTRY, 0, 0);
    run(string("<main>"), "<main>", 1);
    uint64_t home = push(RUBY_METHOD_FRAME, RUBY_IS_LOCAL, singleton, 0);
    run(string("rank"), "rank", 10);
    push(RUBY_C_METHOD_FRAME, RUBY_IS_LOCAL, array, 0);
    push(RUBY_BLOCK_FRAME, RUBY_IS_ENTRY, 0, home);
    run(string("block in rank"), "rank", 12);
    push(RUBY_METHOD_FRAME, RUBY_IS_LOCAL, orders, 0);
    run(leaf_label = string("parse"), "parse", 20);
    for (int i = 0; i < 5; i++)
        ck_assert_str_eq(fake_walk(&heap, walk), "^<main>@app.rb:2|Orders.rank@app.rb:11|Array#sort@:0|"
                                                 "^block in Orders.rank@app.rb:13|Orders#parse@app.rb:21");
    ck_assert(heap.result == WALK_WHOLE && walk_lesson_is_kept(&ruby.has_layout));
}

static struct walk_frame frame_at(int depth)
{
    fake_walk(&heap, walk);
    return ((const struct walk_frame *)((const char *)heap.report + heap.size))[-1 - depth];
}

START_TEST(entries_get_the_tags_of_the_interpreter)
{
    learn();
    ck_assert_uint_eq(frame_at(1).anchor, fake_stack(512));
    ck_assert_uint_eq(frame_at(4).anchor, fake_stack(2048));
    /* The block has returned, and its tag is still there. */
    fake_set(&heap, context + offsetof(struct ruby_context, frame), top + FRAME_SIZE + FRAME_SIZE);
    ck_assert_uint_eq(frame_at(2).anchor, fake_stack(2048));
}

START_TEST(a_new_name_at_the_same_address_is_a_new_function)
{
    learn();
    uint64_t before = frame_at(0).function;
    *fake_bytes(&heap, leaf_label + 24) = 'm';
    ck_assert_uint_ne(frame_at(0).function, before);
}

START_TEST(a_stale_position_gives_no_line)
{
    learn();
    fake_set(&heap, top, FAKE_HEAP_START);
    ck_assert_uint_eq(frame_at(0).line, 0);
}

START_TEST(a_frame_with_no_magic_number_cuts_the_stack)
{
    learn();
    fake_set(&heap, top + FRAME_SIZE + offsetof(struct ruby_frame, environment), context);
    ck_assert_str_eq(fake_walk(&heap, walk), "Orders#parse@app.rb:21");
    ck_assert_int_eq(heap.result, WALK_CUT);
}

START_TEST(a_half_made_frame_counts_as_its_caller)
{
    learn();
    uint64_t caller = frame_at(1).function;
    push(RUBY_METHOD_FRAME, RUBY_IS_LOCAL, 0, 0);
    run(string("stale"), "stale", 30);
    ck_assert_uint_eq(frame_at(1).function, caller);
}

START_TEST(a_corrupt_heap_does_no_harm)
{
    learn();
    fake_walk_corrupt(&heap, walk, NULL, 5000);
    fake_walk_corrupt(&heap, walk, forget, 1000);
}

void unit_tests(TCase *tests)
{
    tcase_add_test(tests, entries_get_the_tags_of_the_interpreter);
    tcase_add_test(tests, a_new_name_at_the_same_address_is_a_new_function);
    tcase_add_test(tests, a_stale_position_gives_no_line);
    tcase_add_test(tests, a_frame_with_no_magic_number_cuts_the_stack);
    tcase_add_test(tests, a_half_made_frame_counts_as_its_caller);
    tcase_add_test(tests, a_corrupt_heap_does_no_harm);
}
