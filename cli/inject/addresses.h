/* The addresses in a perf.data that perf may look up in generated code. */
#pragma once

#include "cli/inject/perf_data.h"
#include "cli/inject/prune.h"

/* Fills `out` with those in or just behind `code`, in order of time. `data` has a `time_offset`. */
void addresses_find(const struct perf_data *data, const struct rangemap *code, struct sampled_addresses *out);
