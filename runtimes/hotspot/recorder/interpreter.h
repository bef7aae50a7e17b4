/* HotSpot's template interpreter: where it lies, and which of its codelets enter a method. */
#pragma once

#include "runtimes/hotspot/recorder/layout.h"
#include "vec.h"

struct jvm_entry_codelet {
    struct range code;
    uint64_t linked; /* from here on the frame pointer is the new frame's; `code.end` if it never is */
};

struct jvm_interpreter {
    struct range code;
    struct jvm_entry_codelets VEC(struct jvm_entry_codelet) entries;
};

/* Returns false if the JVM has not generated it yet. */
bool jvm_interpreter_open(struct jvm_interpreter *interpreter, const struct jvm_layout *layout);

/* The entry codelet that holds `address`, or NULL. */
const struct jvm_entry_codelet *jvm_interpreter_entry(const struct jvm_interpreter *interpreter,
                                                      uint64_t address);
