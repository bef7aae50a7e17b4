/* The walker for PHP 7 and later, with or without thread safety. */
#pragma once

#include "runtimes/learn.h"

struct php_layout {
    uint16_t current_frame; /* in the executor's globals */
    /* In a zend_op_array. The first and the last line follow the file. */
    uint16_t opcodes, opcode_count, file;
};

struct php_runtime {
    uint64_t globals;        /* the address of executor_globals; 0 if each thread has its own */
    uint64_t globals_offset; /* else that of the variable which says where they are in a thread's storage */

    struct walk_lesson lesson;
    struct php_layout layout;
};

enum walk_result php_walk(struct php_runtime *php, struct walk *walk);
