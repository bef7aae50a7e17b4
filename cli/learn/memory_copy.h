/* A copy of a stopped process's resident memory, which says who points where. */
#pragma once

#include "learned.h"
#include "os/target.h"

/* The word at `holder` has `value`. */
struct pointer {
    uint64_t value, holder;
};

struct pointers VEC(struct pointer);

struct memory_run {
    struct code code;
    bool may_have_records;
};

struct memory_copy {
    struct target target; /* reads the copy */
    struct memory_runs VEC(struct memory_run) runs;
    struct pointers pointers; /* by value, once memory_copy_index has run */
    struct learned runtime;   /* only its objects: the program, and a library that has run more code */
    uint64_t size;
};

/* Returns 0, -E2BIG above 4 GiB, or why the process cannot be read. Either way the caller frees `copy`. */
int memory_copy_take(struct memory_copy *copy, int pid);
void memory_copy_index(struct memory_copy *copy);
void memory_copy_free(struct memory_copy *copy);

/* The copy from `address` to the end of its run, which is empty if there is none. */
struct code memory_copy_at(const struct memory_copy *copy, uint64_t address);

void pointers_sort(struct pointers *pointers);
