/* What differs by instruction set: HotSpot's registers, and how it builds and leaves frames. Pure. */
#pragma once

#include "basics.h"

/* By DWARF number. On entry to the interpreter, the return address passes through JVM_REGISTER_RETURN. */
#if defined(__aarch64__)
enum {
    JVM_REGISTER_METHOD = 12,
    JVM_REGISTER_BYTECODE = 22,
    JVM_REGISTER_SENDER_SP = 19,
    JVM_REGISTER_RETURN = 30
};
enum { JVM_CALL_SIZE = 0 };
#else
enum {
    JVM_REGISTER_METHOD = 3,
    JVM_REGISTER_BYTECODE = 13,
    JVM_REGISTER_SENDER_SP = 13,
    JVM_REGISTER_RETURN = 0
};
enum { JVM_CALL_SIZE = 8 }; /* what a call pushes */
#endif

/* How much of its frame a method has. */
enum jvm_frame_state {
    JVM_FRAME_NONE,    /* only what the call has left: the return address, on the stack or in its register */
    JVM_FRAME_PUSHED,  /* that and the caller's frame pointer */
    JVM_FRAME_UNSAVED, /* all of the space, but the caller's frame pointer is still in its register */
    JVM_FRAME_WHOLE,
};

/* The bytes around a program counter, which stands at `bytes[JVM_BYTES_BEFORE]`. */
enum { JVM_BYTES_BEFORE = 24, JVM_BYTES_AFTER = 16 };
struct jvm_window {
    uint8_t bytes[JVM_BYTES_BEFORE + JVM_BYTES_AFTER];
};

/* For compiled code whose whole frame has `frame_size` bytes. */
enum jvm_frame_state jvm_frame_state_at(const struct jvm_window *window, uint64_t frame_size);

bool jvm_follows_call(const struct jvm_window *window);

/* The bytes that compiled code pops at this return address: C1 passes some stubs their arguments so. */
size_t jvm_pushed_arguments(const struct jvm_window *window);

/* Whether the interpreter has just unlinked its frame, and has the return address on top of the stack. */
bool jvm_has_unlinked(const struct jvm_window *window);

/* The address after the instruction by which an entry codelet links its frame, or the codelet's end. */
uint64_t jvm_find_link(struct code codelet);
