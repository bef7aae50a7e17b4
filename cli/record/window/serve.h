/* Answers /debug/pprof/profile as Go's net/http/pprof does, and nothing else. */
#pragma once

#include "cli/record/window/windows.h"

/* Listens at once, and answers from its start on. Returns NULL after saying why. */
struct window_viewer *serve_open(const char *address);
