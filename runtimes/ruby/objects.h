/* Ruby's strings and arrays, and the names of its classes and symbols. */
#pragma once

#include "runtimes/learn.h"

enum ruby_type {
    RUBY_CLASS = 2,
    RUBY_MODULE = 3,
    RUBY_STRING = 5,
    RUBY_ARRAY = 7,
    RUBY_DATA = 12,
    RUBY_IMEMO = 26
};

/* The addresses of what the interpreter exports. */
struct ruby_exports {
    struct range code, data;
    struct {
        uint64_t variable; /* such as rb_cArray */
        const char *name;
    } classes[4];
    uint64_t context_variable; /* where the running context is global, and not in each thread's variables */
    int (*during_gc)(void);
    uint64_t during_gc_code; /* its first bytes, which tell whether it is still loaded */
};

/* The way from a class to one of its attributes. */
struct ruby_path {
    enum { RUBY_NO_PATH, RUBY_IN_CLASS, RUBY_IN_ARRAY, RUBY_IN_TABLE } kind;
    uint32_t first, second; /* offsets: in the class, and in what that points to */
    uint64_t key;
};

struct ruby_objects {
    uint64_t embedded_text; /* the offset of a short string's bytes */
    struct ruby_path class_name, attached;
};

struct ruby_symbols {
    uint64_t variable;      /* holds an array of chunks */
    uint32_t entries, name; /* offsets: of the pointer in a chunk, and of the first name behind that */
};

/* The type of an object, or 0 for any other value. */
int ruby_type_of(struct walk *walk, uint64_t value);

/* Returns false if `value` is no string. */
bool ruby_find_text(struct walk *walk, const struct ruby_objects *objects, uint64_t value,
                    struct range *text);

/* Returns 0 if there is no such element. */
uint64_t ruby_element(struct walk *walk, uint64_t array, uint64_t index);

/* Each part that cannot be verified on known names is left out. */
void ruby_learn_objects(struct walk *walk, const struct ruby_exports *exports, struct ruby_objects *objects);

/* Appends "Class#" or "Class." for a method of `owner`, or nothing if that has no name. */
void ruby_append_owner(struct walk *walk, const struct ruby_objects *objects, uint64_t owner, char *out);

bool ruby_learn_symbols(struct walk *walk, const struct ruby_exports *exports,
                        const struct ruby_objects *objects, struct ruby_symbols *symbols);

bool ruby_find_symbol(struct walk *walk, const struct ruby_objects *objects,
                      const struct ruby_symbols *symbols, uint64_t id, struct range *text);
