/* A stand-in for a JIT and the watcher: memory to assemble code in, and a log of what the tracker found. */
#pragma once

#include "tests/support/unit.h"
#include "tracker.h"

#include <elf.h>
#include <stdlib.h>

#define BASE UINT64_C(0x7fb812c00000)
enum { SCENE_SIZE = 160 * TRACKER_PAGE, MOST_FOUND = 2048 };

/* x86-64, as hex. */
#define ENTER "55 4889e5 "
#define LEAVE "5d c3 "
#define WORK "488b07 4883c008 488907 "
#define OTHER_WORK "4c8b4e10 4d01c8 4c894618 "
#define HEADER "510904b9492a0000 795dad48951d0000 "
#define NATIVE (BASE + 0x10000000)

/* Addresses are offsets from BASE. */
struct sighting {
    size_t start, end;
    uint64_t stamp, tag;
    size_t function; /* the index of the first sighting of its function */
};

static struct scene {
    struct decoder *decoder;
    struct tracker *tracker;
    uint8_t memory[SCENE_SIZE], seen[SCENE_SIZE];
    size_t at; /* where the next bytes go */
    uint64_t now, next;
    struct sighting found[MOST_FOUND];
    size_t count;
} scene;

/* The latest sighting that holds `offset`, or NULL. */
static inline const struct sighting *sighting_at(size_t offset)
{
    for (size_t i = scene.count; i--;)
        if (scene.found[i].start <= offset && offset < scene.found[i].end)
            return &scene.found[i];
    return NULL;
}

static inline size_t function_at(size_t offset)
{
    const struct sighting *sighting = sighting_at(offset);
    ck_assert_msg(sighting, "no function has the byte at %#zx", offset);
    return sighting->function;
}

static inline void note_found(void *context, const struct found *found)
{
    (void)context;
    struct range range = code_range(found->body.parts[0]);
    ck_assert_uint_lt(scene.count, MOST_FOUND);
    size_t function = found->part_of ? function_at(found->part_of - BASE) : scene.count;
    scene.found[scene.count++] =
        (struct sighting){range.start - BASE, range.end - BASE, found->stamp, found->tag, function};
}

static inline size_t read_scene(void *context, uint64_t address, void *out, size_t size)
{
    (void)context;
    memcpy(out, scene.memory + (address - BASE), size);
    return size;
}

static inline void scene_close(void)
{
    tracker_close(scene.tracker);
    decoder_close(scene.decoder);
    memset(&scene, 0, sizeof scene);
}

/* EM_NONE gives a tracker with no decoder. */
static inline void scene_open(unsigned machine)
{
    scene_close();
    scene.decoder = decoder_open(machine);
    ck_assert(scene.decoder || machine == EM_NONE);
    scene.tracker = tracker_open(scene.decoder, (struct tracker_sink){NULL, note_found, read_scene});
    scene.now = UINT64_C(1) << 40;
}

static inline void scene_open_x86(void)
{
    scene_open(EM_X86_64);
}

/* These write at `scene.at`, and return where they began. */
static inline size_t put_bytes(const void *bytes, size_t size)
{
    memcpy(scene.memory + scene.at, bytes, size);
    return (scene.at += size) - size;
}

static inline size_t put(const char *hex)
{
    size_t start = scene.at;
    for (; *hex; hex++)
        if (*hex != ' ')
            scene.memory[scene.at++] = strtoul((char[]){hex[0], hex[1], 0}, NULL, 16), hex++;
    return start;
}

static inline size_t put_times(const char *hex, size_t times)
{
    size_t start = scene.at;
    while (times--)
        put(hex);
    return start;
}

/* An instruction that ends in a 32-bit distance to the address `target`. */
static inline size_t put_relative(const char *opcode, uint64_t target)
{
    size_t start = put(opcode);
    put_bytes(&(uint32_t){target - (BASE + scene.at + 4)}, 4);
    return start;
}

static inline size_t put_absolute(const char *opcode, uint64_t value)
{
    size_t start = put(opcode);
    put_bytes(&value, sizeof value);
    return start;
}

static inline void pad(const char *filler, size_t alignment)
{
    while (scene.at % alignment)
        put(filler);
}

/* Points the 32-bit distance that ends at `end` to `scene.at`. */
static inline void bind(size_t end)
{
    memcpy(scene.memory + end - 4, &(uint32_t){scene.at - end}, 4);
}

static inline int feed(size_t page, uint64_t stamp)
{
    memcpy(scene.seen + page, scene.memory + page, TRACKER_PAGE);
    return tracker_feed(scene.tracker, (struct code){BASE + page, scene.seen + page, TRACKER_PAGE}, stamp);
}

enum { SCAN_INTERVAL = 1 << 23 }; /* some 8 ms */

/* Feeds the pages that changed, settles, and returns the greatest enum change. */
static inline int scan(void)
{
    int most = CHANGE_NONE;
    for (size_t page = 0; page < SCENE_SIZE; page += TRACKER_PAGE) {
        if (memcmp(scene.seen + page, scene.memory + page, TRACKER_PAGE) != 0) {
            int change = feed(page, scene.now);
            ck_assert_int_ge(change, 0);
            most = MAX(most, change);
        }
    }
    scene.now += SCAN_INTERVAL;
    scene.next = tracker_settle(scene.tracker, scene.now, false);
    return most;
}

#define assert_found(index, from, to)                                                                        \
    do {                                                                                                     \
        ck_assert_uint_gt(scene.count, index);                                                               \
        ck_assert_uint_eq(scene.found[index].start, from);                                                   \
        ck_assert_uint_eq(scene.found[index].end, to);                                                       \
    } while (0)
