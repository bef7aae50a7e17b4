/* The frame that the kernel builds for a signal handler. musl and AArch64's vDSO have no CFI for it. */
#pragma once

#include "cli/record/unwind/cfi.h"

/* The rule for a frame whose next instruction starts `code`, if that returns from a handler; else NULL. */
struct cfi_rule *signal_frame_rule(struct code code);
