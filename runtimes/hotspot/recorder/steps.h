/* Finding the caller of a frame in HotSpot's generated code. Each step sets `frame->caller`. */
#pragma once

#include "runtimes/hotspot/recorder/jvm.h"
#include "runtimes/hotspot/recorder/machine.h"

#define JVM_WORD sizeof(uint64_t)

/* A word of the sampled stack, or 0. */
uint64_t jvm_stack_word(struct machine_frame *frame, uint64_t address);

/* Zeros if the code cannot be read. */
struct jvm_window jvm_window_at(const struct jvm *jvm, uint64_t pc);

/* For compiled code, whose whole frame has `frame_size` bytes. */
enum frame_step jvm_step_compiled(struct jvm *jvm, struct machine_frame *frame, enum jvm_frame_state state,
                                  uint64_t frame_size);

/* For an interpreted frame that is linked. */
enum frame_step jvm_step_interpreted(struct machine_frame *frame);

/* Between two frames, where an adapter or an entry codelet moves the arguments and the return address. */
enum frame_step jvm_step_from_entry(const struct jvm *jvm, struct machine_frame *frame);

/* Returns STEP_PASS unless the interpreter was interrupted after it had unlinked its frame. */
enum frame_step jvm_step_from_exit(const struct jvm *jvm, struct machine_frame *frame);

/* `frame_size` is 0 if the stub states none. */
enum frame_step jvm_step_from_stub(struct jvm *jvm, struct machine_frame *frame, uint64_t frame_size);
