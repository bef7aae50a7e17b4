/* The starts of the engine's structures, which have been the interface of its extensions since PHP 7.0. All
 * that lies further in moves between releases, and is searched for. */
#pragma once

#include "runtimes/php/php.h"

enum { ZEND_INTERNAL_FUNCTION = 1, ZEND_USER_FUNCTION = 2, ZEND_EVAL_CODE = 4 };
enum { ZEND_CALL_TOP = 1 << 17 };

struct zend_frame {
    uint64_t opline, call, return_value, function, object;
    uint32_t call_info, argument_count;
    uint64_t previous;
};

struct zend_function_head {
    uint8_t type;
    uint32_t flags;
    uint64_t name, scope;
};

struct zend_string_head {
    uint32_t references, type;
    uint64_t hash, length;
};

struct zend_opline {
    uint64_t handler;
    uint32_t operands[4], line;
    uint8_t opcode;
};

static inline bool zend_is_user_code(const struct zend_function_head *function)
{
    return function->type == ZEND_USER_FUNCTION || function->type == ZEND_EVAL_CODE;
}

/* Returns false if there is no string at `address`, or an empty one. */
bool php_read_string(struct walk *walk, uint64_t address, struct zend_string_head *string);

/* The address of this thread's executor_globals, or 0. */
uint64_t php_globals(const struct php_runtime *php, struct walk *walk);

/* Returns WALK_WHOLE once the layout is known, and WALK_NONE while no code runs. */
enum walk_result php_learn(struct php_runtime *php, struct walk *walk, uint64_t globals);

/* A frame with no function stands for generators that wait in `yield from`. Stores their frames, outermost
 * first, and returns how many there are. */
size_t php_delegating_frames(struct walk *walk, const struct zend_frame *placeholder, uint64_t running,
                             uint64_t *frames, size_t room);
