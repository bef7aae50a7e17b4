/* One JVM, as the recorder knows it. */
#pragma once

#include "runtimes/activities.h"
#include "runtimes/hotspot/recorder/code_cache.h"
#include "runtimes/hotspot/recorder/interpreter.h"

struct jvm {
    struct jvm_layout layout;
    struct jvm_methods methods;
    struct jvm_code_cache cache;
    struct jvm_interpreter interpreter;
    struct activity_finder activities;
    uint64_t call_stub_return; /* where Java code returns to the JVM */
    struct jvm_times times;    /* of the sample at hand */
    enum { JVM_UNREAD, JVM_STARTING, JVM_RUNNING, JVM_UNKNOWN } state;
};

/* Whether the JVM has got far enough to run Java code, and we can read it. Call it for generated code only:
 * by then libjvm has filled its tables in. */
bool jvm_is_running(struct jvm *jvm, struct recorded_process *process);

/* Returns NULL if the process has no libjvm. */
void *jvm_attach(struct recorded_process *process);
void jvm_detach(void *jvm);
