/* A library loaded with RTLD_DEEPBIND binds straight to libc. This points its slots at our hooks. */
#pragma once

#include "basics.h"

/* For the hook: how many objects the loader has loaded so far. */
uint64_t rebind_count_loads(void);

/* For the engine. Says that such a library is on its way, after that many `loads`. */
void rebind_expect(uint64_t now, uint64_t loads);

/* Rebinds what has arrived, and sets `changed` if there was any. Returns when to call again, or NEVER. */
uint64_t rebind_poll(uint64_t now, bool *changed);

/* Whether `address`, which is not 0, lies in such a library, whose first calls we may have missed. */
bool rebind_has_touched(uint64_t address);
