/* Names traces for perf, as "parse orders.lua:12": the function in which each starts, and the line. */
#pragma once

#include "capture/sources/lookup.h"

/* Whether `global` is the global state of a LuaJIT that has not been closed. */
bool luajit_is_global_state(struct target *target, uint64_t global);

/* Reports the traces of that state. A source file that has changed after `started`, on CLOCK_REALTIME, may
 * not be what was loaded, and lends no names. For the engine only. */
void luajit_name_traces(const struct code_question *question, uint64_t global, uint64_t started);
