/* A library loaded with RTLD_DEEPBIND binds straight to libc. This points its slots at our hooks. */
#pragma once

#include "basics.h"

/* For the engine. Says that such a library is on its way. */
void rebind_expect(uint64_t now);

/* Rebinds what has arrived, and sets `changed` if there was any. Returns when to call again, or NEVER. */
uint64_t rebind_poll(uint64_t now, bool *changed);

/* In a fork child whose heap is lost. */
void rebind_abandon(void);
