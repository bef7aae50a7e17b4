/* Calls each struct part in turn. */
#pragma once

#include "basics.h"

void parts_load(void);
void parts_forked(void);

/* Does nothing in a signal handler. */
void parts_code_mapped(uint64_t caller);

bool parts_expect_claims(void);

void parts_poll(uint64_t now, bool last);
