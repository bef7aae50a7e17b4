#include "runtimes/hotspot/recorder/jvm.h"

#include "runtimes/hotspot/recorder/naming.h"

static uint64_t find_export(void *process, const char *name)
{
    return process_export(process, name, NULL);
}

void *jvm_attach(struct recorded_process *process)
{
    const struct mapped_file *file;
    struct jvm *jvm = process_export(process, "gHotSpotVMStructs", &file) ? mem_alloc(sizeof *jvm) : NULL;
    if (jvm)
        *jvm = (struct jvm){
            .methods = {.layout = &jvm->layout},
            .activities = {
                .activities = jvm_activities, .language = JVM_LANGUAGE, .process = process, .file = file}};
    return jvm;
}

void jvm_detach(void *state)
{
    struct jvm *jvm = state;
    jvm_code_cache_free(&jvm->cache);
    jvm_methods_free(&jvm->methods);
    vec_free(&jvm->interpreter.entries);
    hashmap_free(&jvm->activities.by_address);
    mem_free(jvm);
}

bool jvm_is_running(struct jvm *jvm, struct recorded_process *process)
{
    const struct jvm_layout *layout = &jvm->layout;
    if (jvm->state == JVM_UNREAD) {
        struct target *target = process_target(process);
        const char *lack = jvm_layout_read(&jvm->layout, target, (struct jvm_exports){find_export, process});
        jvm->state = lack ? JVM_UNKNOWN : JVM_STARTING;
        if (lack && target_get(target, uint64_t, find_export(process, "gHotSpotVMStructs")))
            process_warn(process, "this JVM does not describe its %s, so its stacks show machine frames only",
                         lack);
        else if (lack)
            process_warn(process, "cannot read a JVM's memory, so its stacks show machine frames only");
    }
    /* The first thread is counted once the interpreter is complete. */
    if (jvm->state == JVM_STARTING && jvm_read(layout, 0, layout->thread_count) &&
        jvm_interpreter_open(&jvm->interpreter, layout) && jvm_code_cache_open(&jvm->cache, &jvm->methods)) {
        jvm->call_stub_return = jvm_read(layout, 0, layout->call_stub_return);
        jvm->state = JVM_RUNNING;
    }
    return jvm->state == JVM_RUNNING;
}
