/* The few calls of JNI and JVMTI that we make, by their numbers in the specifications, so that building needs
 * no JDK. Each returns 0 for success. */
#pragma once

#include "basics.h"

/* A JavaVM or a jvmtiEnv. */
struct java_interface {
    void *const *calls;
};

#define JAVA_CALL(interface, slot, ...)                                                                      \
    ((int (*)(struct java_interface *, ##__VA_ARGS__))(interface)->calls[slot])

enum { JNI_VERSION = 0x00010006, JVMTI_VERSION = 0x30010000, JNI_DETACHED = -2 };
enum jvmti_event { JVMTI_METHOD_LOAD = 68, JVMTI_METHOD_UNLOAD, JVMTI_DYNAMIC_CODE };

struct jni_attach_arguments {
    int version;
    const char *name;
    void *group;
};

struct jvmti_capabilities {
    unsigned : 11, source_file_name : 1, line_numbers : 1, : 14, compiled_method_load_events : 1, : 4;
    unsigned more[3];
};

/* The methods that are active at an address in compiled code, innermost first. */
struct jvmti_stack {
    const uint8_t *address;
    int depth;
    void **methods;
    int *bytecodes;
};

enum { JVMTI_INLINE_RECORD = 2 };

/* As jvmticmlr.h has it. Only an inline record has the last two members. */
struct jvmti_record {
    int kind, major_version, minor_version;
    const struct jvmti_record *next;
    int stack_count;
    const struct jvmti_stack *stacks;
};

struct jvmti_line {
    int64_t bytecode;
    int32_t line;
};

struct jvmti_callbacks {
    void *others[18];
    void (*method_load)(struct java_interface *jvmti, void *method, int size, const uint8_t *code,
                        int location_count, const void *locations, const struct jvmti_record *records);
    void (*method_unload)(struct java_interface *jvmti, void *method, const uint8_t *code);
    void (*dynamic_code)(struct java_interface *jvmti, const char *name, const uint8_t *code, int size);
};

#define jni_detach(vm) JAVA_CALL(vm, 5)(vm)
#define jni_get_env(vm, ...) JAVA_CALL(vm, 6, struct java_interface **, int)(vm, __VA_ARGS__)
#define jni_attach_as_daemon(vm, ...)                                                                        \
    JAVA_CALL(vm, 7, void **, struct jni_attach_arguments *)(vm, __VA_ARGS__)

#define jvmti_enable(jvmti, event) JAVA_CALL(jvmti, 1, int, int, void *, ...)(jvmti, 1, event, NULL)
#define jvmti_free(jvmti, block) JAVA_CALL(jvmti, 46, void *)(jvmti, block) /* accepts NULL */
#define jvmti_class_signature(jvmti, ...)                                                                    \
    JAVA_CALL(jvmti, 47, void *, char **, char **)(jvmti, __VA_ARGS__, NULL)
#define jvmti_source_file(jvmti, ...) JAVA_CALL(jvmti, 49, void *, char **)(jvmti, __VA_ARGS__)
#define jvmti_method_name(jvmti, ...)                                                                        \
    JAVA_CALL(jvmti, 63, void *, char **, char **, char **)(jvmti, __VA_ARGS__, NULL)
#define jvmti_method_class(jvmti, ...) JAVA_CALL(jvmti, 64, void *, void **)(jvmti, __VA_ARGS__)
#define jvmti_line_table(jvmti, ...)                                                                         \
    JAVA_CALL(jvmti, 69, void *, int *, struct jvmti_line **)(jvmti, __VA_ARGS__)
#define jvmti_set_callbacks(jvmti, callbacks)                                                                \
    JAVA_CALL(jvmti, 121, const struct jvmti_callbacks *, int)                                               \
    (jvmti, callbacks, sizeof(struct jvmti_callbacks))
#define jvmti_replay(jvmti, event) JAVA_CALL(jvmti, 122, int)(jvmti, event)
#define jvmti_add_capabilities(jvmti, wanted)                                                                \
    JAVA_CALL(jvmti, 141, const struct jvmti_capabilities *)(jvmti, wanted)

/* Our handlers of the three events. */
extern const struct jvmti_callbacks hotspot_callbacks;
