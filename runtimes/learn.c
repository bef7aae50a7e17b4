/* Scanning words, publishing a layout, and the cache of lines. */
#include "runtimes/learn.h"

enum { LESSON_OPEN, LESSON_COPYING, LESSON_KEPT };
enum { EAGER_ATTEMPTS = 256, THEN_ONE_IN = 16, LINE_BITS = 22 };

/* A sample that catches a frame half made could teach a wrong offset, but not this many in a row. */
enum { AGREEING_SAMPLES = 3 };

bool walk_next_word(struct walk_words *words)
{
    if (words->at == words->count) {
        /* An aligned piece lies within one page. */
        size_t size =
            MIN(range_size(words->unread), sizeof words->buffer - words->unread.start % sizeof words->buffer);
        if (size < sizeof words->value || !walk_read(words->walk, words->unread.start, words->buffer, size))
            return false;
        words->unread.start += size;
        words->count = size / sizeof words->value;
        words->at = 0;
    }
    words->address += sizeof words->value;
    words->value = words->buffer[words->at++];
    return true;
}

bool walk_next_pointer(struct walk_words *words)
{
    while (walk_next_word(words))
        if (walk_is_pointer(words->value))
            return true;
    return false;
}

uint32_t walk_offset_of(struct walk *walk, uint64_t start, size_t size, uint64_t wanted)
{
    struct walk_words words = walk_words(walk, start, size);
    while (walk_next_word(&words))
        if (words.value == wanted)
            return words.address - start;
    return 0;
}

bool walk_may_learn(struct walk_lesson *lesson)
{
    unsigned attempt = atomic_fetch_add_explicit(&lesson->attempts, 1, memory_order_relaxed);
    return attempt < EAGER_ATTEMPTS || attempt % THEN_ONE_IN == 0;
}

bool walk_agrees(struct walk_lesson *lesson, uint64_t candidate)
{
    lesson->attempts = 0;
    if (atomic_exchange(&lesson->candidate, candidate) != candidate)
        lesson->votes = 0;
    return ++lesson->votes >= AGREEING_SAMPLES;
}

bool walk_lesson_keep(struct walk_lesson *lesson, void *kept, const void *learned, size_t size)
{
    unsigned state = LESSON_OPEN;
    if (atomic_compare_exchange_strong(&lesson->state, &state, LESSON_COPYING)) {
        memcpy(kept, learned, size);
        lesson->state = LESSON_KEPT;
    }
    return walk_lesson_is_kept(lesson);
}

/* Pairs with the store in walk_lesson_keep. */
bool walk_lesson_is_kept(const struct walk_lesson *lesson)
{
    return atomic_load_explicit(&lesson->state, memory_order_acquire) == LESSON_KEPT;
}

/* A slot has the high bits of the key above the line. The low bits choose the slot. */
bool walk_lines_find(const struct walk_lines *lines, uint64_t key, uint32_t *line)
{
    uint64_t slot = atomic_load_explicit(&lines->slots[key % COUNT_OF(lines->slots)], memory_order_relaxed);
    *line = slot % (1 << LINE_BITS);
    return slot >> LINE_BITS == key >> LINE_BITS;
}

void walk_lines_keep(struct walk_lines *lines, uint64_t key, uint32_t line)
{
    if (line < 1 << LINE_BITS)
        atomic_store_explicit(&lines->slots[key % COUNT_OF(lines->slots)],
                              key >> LINE_BITS << LINE_BITS | line, memory_order_relaxed);
}
