/* Turns JVMTI's events into reported symbols. They come on the JVM's service thread, some time after the code
 * first ran, and on ours while the existing code is listed. */
#include "name.h"
#include "os/sys.h"
#include "runtimes/host.h"
#include "runtimes/hotspot/host/lines.h"
#include "runtimes/hotspot/java_name.h"

#include <stdio.h>

enum { UNLOAD_BITS = 8 };

/* The next method at an address may have the same bytes as the last, so that no scan sees when it came.
 * An entry that a race tears gives a stamp that is too early or a little late, and no worse. */
static struct unload {
    _Atomic uint64_t address, stamp;
} unloads[1 << UNLOAD_BITS];

static struct unload *unload_of(const uint8_t *code)
{
    return &unloads[hash_address((uintptr_t)code, UNLOAD_BITS)];
}

static void method_unloaded(struct java_interface *jvmti, void *method, const uint8_t *code)
{
    (void)jvmti, (void)method;
    unload_of(code)->stamp = sys_now();
    unload_of(code)->address = (uintptr_t)code;
}

static void method_loaded(struct java_interface *jvmti, void *method, int size, const uint8_t *code,
                          int location_count, const void *locations, const struct jvmti_record *records)
{
    (void)location_count, (void)locations;
    char name[NAME_LIMIT], *signature = NULL, *simple = NULL, *descriptor = NULL;
    struct reported_symbol symbol = {
        {(uintptr_t)code, (uintptr_t)code + size}, name, .code = code, .is_one_of_all = true};
    void *class;
    if (is_function_range(symbol.range) && !jvmti_method_class(jvmti, method, &class) &&
        !jvmti_class_signature(jvmti, class, &signature) &&
        !jvmti_method_name(jvmti, method, &simple, &descriptor)) {
        java_method_name(signature, simple, descriptor, name, sizeof name);
        struct unload *unload = unload_of(code);
        symbol.stamp = unload->address == symbol.range.start ? unload->stamp : 0;
        /* A recorder reads lines from the JVM itself, and only for code that it samples. */
        if (host_is_recorded())
            host_report(&symbol);
        else
            jvm_report_with_lines(jvmti, records, symbol);
    }
    jvmti_free(jvmti, signature);
    jvmti_free(jvmti, simple);
    jvmti_free(jvmti, descriptor);
}

static void code_generated(struct java_interface *jvmti, const char *name, const uint8_t *code, int size)
{
    (void)jvmti;
    /* A listed stub may have been freed since, so its bytes are left to be read with care. */
    char full[NAME_LIMIT];
    struct reported_symbol symbol = {
        {(uintptr_t)code, (uintptr_t)code + size}, .name = full, .is_one_of_all = true};
    if (!name || !is_function_range(symbol.range))
        return;
    symbol.is_scratch = strstr(name, "temporary CodeBuffer") || strcmp(name, "adapters") == 0;
    bool is_interpreter = strcmp(name, "Interpreter") == 0;
    symbol.frame = is_interpreter ? REPORTED_FRAME_POINTER : REPORTED_ANY_FRAME;
    /* HotSpot calls only some of its stubs so. The others would pass for native functions. */
    bool plain = strcasestr(name, "stub") || strstr(name, "adapter") || is_interpreter;
    snprintf(full, sizeof full, "%s%s", name, plain ? "" : " stub");
    host_report(&symbol);
}

const struct jvmti_callbacks hotspot_callbacks = {
    .method_load = method_loaded, .method_unload = method_unloaded, .dynamic_code = code_generated};
