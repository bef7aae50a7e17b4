/* Fills the catalog of a V8 that sends no notes, as in a process that the recorder has attached to. What a
 * sample shows is read from the heap, a moment later, and checked again for each later batch of samples. */
#pragma once

#include "runtimes/frames.h"
#include "runtimes/v8/recorder/catalog.h"

struct v8_outside;

/* Returns NULL if this V8 does not describe its heap. */
struct v8_outside *v8_outside_open(struct recorded_process *process, struct v8_catalog *catalog);
/* Accepts NULL. */
void v8_outside_close(struct v8_outside *outside);

/* Each makes the catalog true, as far as it can, of an address or an object that `frame` has shown. */
void v8_outside_find_code(struct v8_outside *outside, struct machine_frame *frame, uint64_t address);
void v8_outside_find_bytecode(struct v8_outside *outside, struct machine_frame *frame, uint64_t object);
