/* A learned file that is accepted must read the same once written, and be safe to follow through any memory:
 * here, that is the file itself, with pointers sprinkled in. */
#include "capture/learned/finder.h"
#include "hints.h"
#include "tests/support/fake_memory.h"

#include <stdlib.h>

enum { BASE = 0x100000, WORDS = 256 };

struct reading {
    struct learned_reader reader;
    struct code input;
};

static bool locate(void *context, uint64_t record, uint64_t start, struct code_piece *piece)
{
    (void)context, (void)record;
    *piece = (struct code_piece){{align_down(start, 64), align_down(start, 64) + 64}, true};
    return true;
}

static void follow(const struct learned *learned, struct code input)
{
    uint64_t words[WORDS] = {0};
    memcpy(words, input.bytes, MIN(input.size, sizeof words));
    for (size_t i = 0; i < WORDS; i += 3)
        words[i] = i % 2 ? BASE + words[i] % WORDS * 8 : words[i] % 64;
    struct fake_memory fake = fake_memory((struct code){BASE, (const uint8_t *)words, sizeof words});
    struct record_finder finder = {&fake.target, learned->paths, learned->path_count, .locate = locate};
    finder_add_code(&finder, code_range(fake.memory));
    finder_read(&finder, code_range(fake.memory));
    finder_try_code(&finder, BASE + sizeof words / 2);
    claims_vote(&finder.claims);
    vec_each (claim, &finder.claims)
        if (claim->range.start >= claim->range.end ||
            !*(const char *)intern_key(&finder.texts, claim->name, NULL))
            abort();
    finder_free(&finder);
}

static void check_round_trip(const struct learned *learned)
{
    struct bytes text = {0};
    struct learned_reader again = {0};
    learned_put(&text, learned);
    for (struct text rest = {(const char *)text.items, text.count}, line; text_next_line(&rest, &line);)
        if (learned_read_line(&again, line))
            abort();
    if (again.state != LEARNED_WHOLE ||
        memcmp(again.learned.paths, learned->paths, sizeof learned->paths) != 0)
        abort();
    vec_free(&text);
}

static int take(void *context, const struct hint *hint)
{
    struct reading *reading = context;
    if (hint->kind == HINT_LEARNED && !learned_read_line(&reading->reader, text_of(hint->name)) &&
        reading->reader.state == LEARNED_WHOLE) {
        check_round_trip(&reading->reader.learned);
        follow(&reading->reader.learned, reading->input);
    }
    return 0;
}

static void refuse(void *context, uint64_t line, const char *cause)
{
    (void)line, (void)cause;
    learned_read_end(&((struct reading *)context)->reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reading reading = {.input = {0, data, size}};
    struct hint_reader reader = {.context = &reading, .take = take, .refuse = refuse};
    hint_reader_feed(&reader, data, size);
    hint_reader_finish(&reader);
    hint_reader_reset(&reader);
    return 0;
}
