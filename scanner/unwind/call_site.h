/* Decodes backwards from a return address. */
#pragma once

#include "code_exit.h"
#include "scanner/decode_cache.h"

/* As code_last_call. */
struct call_site call_site_find(struct decode_cache *cache, struct code code);
