/* The names of what PHP has compiled. Its code lies in memory that a server's processes share, and whichever
 * of them compiles a function, all run it. So they share this list too. PHP lets one compile at a time. */
#pragma once

#include "capture/sources/lookup.h"
#include "perfmap.h"

#include <stdatomic.h>

enum { PHP_NAME_SIZE = 240, MOST_PHP_FUNCTIONS = 1 << 17 };

/* It starts zeroed. Only what is used takes memory. */
struct php_code_list {
    _Atomic uint32_t changes; /* odd while code is being written */
    _Atomic uint32_t count;
    struct php_code {
        struct range range;
        char name[PHP_NAME_SIZE];
    } items[MOST_PHP_FUNCTIONS]; /* in order of address */
};

void php_code_list_set_writing(struct php_code_list *list, bool is_writing);

/* PHP fills its buffer from the start, so what was listed at or behind the new code is gone. */
void php_code_list_add(struct php_code_list *list, struct perfmap_line line);

void php_code_list_look_up(const struct php_code_list *list, const struct code_question *question);
