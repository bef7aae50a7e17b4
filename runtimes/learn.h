/* What a walker needs to learn a layout in the sample handler, and to keep what it has worked out. Threads
 * may do so at once, and none ever waits. */
#pragma once

#include "runtimes/walk.h"

#include <stdatomic.h>

/* Whether `value` could be the address of a structure. */
static inline bool walk_is_pointer(uint64_t value)
{
    return value >= 0x10000 && value < UINT64_C(1) << 56 && value % 8 == 0;
}

/* Goes through the words of a stretch of memory, as far as it can be read. */
struct walk_words {
    uint64_t address, value; /* of the word at hand */
    struct walk *walk;
    struct range unread;
    size_t at, count;
    uint64_t buffer[64];
};

static inline struct walk_words walk_words(struct walk *walk, uint64_t start, size_t size)
{
    return (struct walk_words){
        .address = start - sizeof start, .walk = walk, .unread = {start, start + size}};
}

bool walk_next_word(struct walk_words *words);
bool walk_next_pointer(struct walk_words *words);

/* The offset of the first word that is `wanted`, or 0. */
uint32_t walk_offset_of(struct walk *walk, uint64_t start, size_t size, uint64_t wanted);

/* Guards something that is learned once. It starts zeroed. */
struct walk_lesson {
    atomic_uint state, attempts, votes;
    _Atomic uint64_t candidate;
};

/* Whether to try in this sample: always at first, and seldom once that has often failed. */
bool walk_may_learn(struct walk_lesson *lesson);

/* Counts a sample that has taught what hashes to `candidate`. Returns whether enough in a row have. */
bool walk_agrees(struct walk_lesson *lesson, uint64_t candidate);

/* Copies `learned` to `kept`, unless another thread was first. Returns walk_lesson_is_kept. */
bool walk_lesson_keep(struct walk_lesson *lesson, void *kept, const void *learned, size_t size);
bool walk_lesson_is_kept(const struct walk_lesson *lesson);

/* A cache of lines, by a hash of the function and the position in it. It starts zeroed. */
struct walk_lines {
    _Atomic uint64_t slots[4096];
};

bool walk_lines_find(const struct walk_lines *lines, uint64_t key, uint32_t *line);
void walk_lines_keep(struct walk_lines *lines, uint64_t key, uint32_t line);
