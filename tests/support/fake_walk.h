/* Runs a walker over a heap that the test has made up, and over corrupt copies of it. */
#pragma once

#include "runtimes/walk_report.h"
#include "sample_ring.h"
#include "tests/support/fake_memory.h"
#include "tests/support/unit.h"

#include <stdio.h>

enum { FAKE_HEAP_SIZE = 1 << 17, FAKE_STACK_SIZE = 1 << 13, FAKE_THREAD = 0x7ead0000, FAKE_ROOM = 48 << 10 };
#define FAKE_HEAP_START UINT64_C(0x7f0000000000)

/* A zeroed one is empty. It is large: make it static. Its last FAKE_STACK_SIZE bytes are the C stack. */
struct fake_heap {
    uint64_t words[FAKE_HEAP_SIZE / 8];
    size_t used;
    struct range tls;
    uint64_t registers[REGISTER_COUNT], memo[WALK_MEMO_WORDS];

    /* Of the last walk. */
    enum walk_result result;
    uint64_t report[FAKE_ROOM / 8];
    size_t size, reads;
    char text[FAKE_ROOM];
};

static inline uint8_t *fake_bytes(struct fake_heap *heap, uint64_t address)
{
    return (uint8_t *)heap->words + (address - FAKE_HEAP_START);
}

static inline uint64_t fake_alloc(struct fake_heap *heap, size_t size)
{
    uint64_t address = FAKE_HEAP_START + heap->used;
    heap->used += align_up(size, 16);
    ck_assert_uint_le(heap->used, FAKE_HEAP_SIZE - FAKE_STACK_SIZE);
    return address;
}

static inline uint64_t fake_stack(size_t offset)
{
    return FAKE_HEAP_START + FAKE_HEAP_SIZE - FAKE_STACK_SIZE + offset;
}

static inline void fake_set(struct fake_heap *heap, uint64_t address, uint64_t word)
{
    memcpy(fake_bytes(heap, address), &word, sizeof word);
}

static inline uint64_t fake_copy(struct fake_heap *heap, const void *bytes, size_t size)
{
    uint64_t address = fake_alloc(heap, size);
    memcpy(fake_bytes(heap, address), bytes, size);
    return address;
}

/* A structure with these words:  fake_words(heap, type, 0, name) */
#define fake_words(heap, ...) fake_copy(heap, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

static inline const struct walk_description *fake_description(const struct walk_report *report,
                                                              uint64_t function)
{
    const char *end = (const char *)report + report->size - report->depth * sizeof(struct walk_frame);
    for (const char *at = (const char *)(report + 1); at < end;) {
        const struct walk_description *description = (const struct walk_description *)at;
        if (description->function == function)
            return description;
        at += description->size;
    }
    ck_abort_msg("a frame's function was not described");
}

/* Returns the frames, outermost first, as "main@app.py:3|parse@app.py:9". An entry starts with "^". */
static inline const char *fake_walk(struct fake_heap *heap, enum walk_result (*walker)(struct walk *))
{
    static struct walk_names names;
    walk_names_forget(&names);
    struct fake_memory memory =
        fake_memory((struct code){FAKE_HEAP_START, (uint8_t *)heap->words, FAKE_HEAP_SIZE});
    struct walk walk = {.target = &memory.target,
                        .racing_target = &memory.target,
                        .registers = heap->registers,
                        .stack = {fake_stack(0), fake_stack(FAKE_STACK_SIZE)},
                        .thread = FAKE_THREAD,
                        .tls = heap->tls,
                        .memo = heap->memo,
                        .names = &names};
    heap->size = walk_run(&walk, walker, &(struct walk_runtime){0}, heap->report, sizeof heap->report);
    heap->reads = memory.reads;
    const struct walk_report *report = (const struct walk_report *)heap->report;
    heap->result = heap->size ? report->result : WALK_NONE;
    size_t depth = heap->size ? report->depth : 0, used = 0;
    const struct walk_frame *frames = (const struct walk_frame *)((const char *)report + heap->size) - depth;
    heap->text[0] = '\0';
    for (size_t i = 0; i < depth && used < sizeof heap->text; i++) {
        const char *name = fake_description(report, frames[i].function)->texts;
        used +=
            snprintf(heap->text + used, sizeof heap->text - used, "%s%s%s@%s:%u", i ? "|" : "",
                     frames[i].flags & WALK_ENTRY ? "^" : "", name, name + strlen(name) + 1, frames[i].line);
    }
    return heap->text;
}

static inline uint64_t fake_spoilt_word(const struct fake_heap *heap, uint64_t word, uint64_t *seed)
{
    uint64_t random = unit_random(seed) << 32 ^ unit_random(seed);
    uint64_t choices[] = {0,
                          UINT64_MAX,
                          random,
                          random % 256,
                          word ^ UINT64_C(1) << random % 64,
                          word + 8 * (random % 9) - 32,
                          FAKE_HEAP_START + align_down(random % heap->used, 16),
                          heap->words[random % (heap->used / 8)]};
    return choices[unit_random(seed) % COUNT_OF(choices)];
}

/* Spoils a few of the words in use, walks, and mends them, `rounds` times. Each walk must end within its
 * budget, with a report that is well formed. `reset` may be NULL; it makes the walker learn anew each time.
 */
static inline void fake_walk_corrupt(struct fake_heap *heap, enum walk_result (*walker)(struct walk *),
                                     void (*reset)(void), int rounds)
{
    enum { MOST_SPOILT = 6, MOST_READS = 50000 };
    static uint32_t live[COUNT_OF(heap->words)];
    static char sound[sizeof heap->text];
    size_t live_count = 0, changed = 0;
    for (uint32_t i = 0; i < COUNT_OF(heap->words); i++)
        if (heap->words[i] || (i && heap->words[i - 1]))
            live[live_count++] = i;
    memcpy(sound, fake_walk(heap, walker), sizeof sound);
    ck_assert(live_count && *sound);
    uint64_t seed = 1;
    for (int round = 0; round < rounds; round++) {
        uint64_t places[MOST_SPOILT], saved[MOST_SPOILT];
        size_t count = 1 + unit_random(&seed) % MOST_SPOILT;
        for (size_t i = 0; i < count; i++) {
            saved[i] = heap->words[places[i] = live[unit_random(&seed) % live_count]];
            heap->words[places[i]] = fake_spoilt_word(heap, saved[i], &seed);
        }
        if (reset)
            reset();
        changed += strcmp(fake_walk(heap, walker), sound) != 0;
        if (heap->reads > MOST_READS || heap->size > FAKE_ROOM || heap->size % 8)
            ck_abort_msg("round %d: %zu reads, %zu bytes", round, heap->reads, heap->size);
        while (count--)
            heap->words[places[count]] = saved[count];
    }
    ck_assert_msg(changed > (size_t)rounds / 50, "only %zu walks met a spoilt word", changed);
}
