/* A library loaded with RTLD_DEEPBIND binds straight to libc. This points its slots at our hooks. It takes
 * the loader's lock, unless stated, so it is not for a signal handler. */
#pragma once

#include "basics.h"

/* Says that such a library is on its way. */
void rebind_expect(void);
/* Rebinds what has arrived, if it is time to look. Returns when to call again, or NEVER. */
uint64_t rebind_poll(void);
/* Rebinds now: the library has arrived. */
void rebind_now(void);

/* These are safe in a hook. */
bool rebind_is_expected(void);
/* Whether `address` lies in such a library, whose first calls we may have missed. */
bool rebind_has_touched(uint64_t address);
void rebind_forked(void);
