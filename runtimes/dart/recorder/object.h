/* What all objects of the Dart VM share, and its strings. */
#pragma once

#include "runtimes/dart/recorder/heap.h"

enum {
    OBJECT_WORDS = 24, /* all fields that we look for lie within these */
    ARRAY_HEADER = 24,
    LONGEST_TABLE = 4 << 20,
};

struct dart_object {
    uint64_t address;
    size_t count; /* of the words that could be read; the first holds the tags */
    uint64_t words[OBJECT_WORDS];
};

bool dart_object_read(struct dart_heap *heap, uint64_t value, struct dart_object *object);
uint32_t dart_object_class(const struct dart_heap *heap, const struct dart_object *object);

/* True of any object until the classes are learned. */
bool dart_object_may_be(const struct dart_heap *heap, const struct dart_object *object, uint32_t class);

/* Replaces `out` with UTF-8 and a NUL. Refuses a string that is empty or has a control character. */
bool dart_object_read_string(struct dart_heap *heap, uint64_t value, struct bytes *out);
