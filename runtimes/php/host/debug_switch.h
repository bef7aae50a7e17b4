/* The variable behind the setting opcache.jit_debug. */
#pragma once

#include "basics.h"

/* Returns NULL unless a PHP with a JIT and without thread safety is loaded. It takes the loader's lock. */
int64_t *php_find_debug_switch(struct range *opcache_code);
