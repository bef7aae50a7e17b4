/* Derives a function's CFI from its instructions. function.h has the contracts. */
#pragma once

#include "trace.h"

bool unwind_opens_frame(struct decode_cache *cache, struct code entry);
bool unwind_takes_over_frame(struct decode_cache *cache, struct code entry);
bool unwind_has_frame_pointer(struct trace *trace, struct body body);
int unwind_derive(struct trace *trace, struct body body, size_t part, struct bytes *cfi);
