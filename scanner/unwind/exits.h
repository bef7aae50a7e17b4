/* Follows control forward to the ways out of a frame. code_exit.h has the contracts. */
#pragma once

#include "code_exit.h"
#include "scanner/decode_cache.h"

size_t exits_find(struct decode_cache *cache, struct code_source source, uint64_t address,
                  struct code_exit out[MOST_EXITS]);
