#include "runtimes/hotspot/recorder/naming.h"

#include "runtimes/naming.h"

#include <ctype.h>

/* The collectors' threads, and their operations on the VM thread. */
static const char *const collector[] = {"GangWorker4loop",
                                        "WorkerThread3run",
                                        "GCTaskThread3run",
                                        "ConcurrentGCThread3run",
                                        "ConcurrentMarkThread3run",
                                        "ConcurrentG1RefineThread3run",
                                        "VM_G1",
                                        "VM_GenCollect",
                                        "VM_Parallel",
                                        "VM_Serial",
                                        "VM_CMS",
                                        "VM_Z",
                                        "VM_Shenandoah",
                                        NULL};
static const char *const compiler[] = {"invoke_compiler_on_method", NULL};
static const char *const deoptimizer[] = {"Deoptimization13uncommon_trap",
                                          "Deoptimization17fetch_unroll_info",
                                          "Deoptimization13unpack_frames", NULL};

const struct runtime_activity jvm_activities[] = {
    {"[garbage collector]", collector}, {"[JIT compiler]", compiler}, {"[deoptimizer]", deoptimizer}, {0}};

void jvm_qualify(struct bytes *out, struct text class, struct text method)
{
    static const char lambda[] = "$$Lambda";
    const char *found = memmem(class.at, class.size, lambda, strlen(lambda));
    if (found && strchr("$+/", found + strlen(lambda) < class.at + class.size ? found[strlen(lambda)] : 0))
        class.size = found + strlen(lambda) - class.at;
    for (size_t i = 0; i < class.size; i++) {
        char letter = class.at[i];
        if ((letter == '+' || letter == '/') && i + 1 < class.size && isdigit((uint8_t) class.at[i + 1]))
            break;
        vec_push(out, letter == '/' ? '.' : letter);
    }
    bytes_printf(out, ".%.*s", (int)method.size, method.at);
}

bool jvm_is_glue(const char *name)
{
    static const char package[] = "java.lang.invoke.";
    return strstr(name, "$$Lambda.") || (strncmp(name, package, strlen(package)) == 0 &&
                                         (strstr(name, ".LambdaForm$") || strstr(name, "$Holder.")));
}

bool jvm_split_name(const char *name, struct bytes *out)
{
    const char *parameters = strrchr(name, '(');
    const char *dot = parameters ? memrchr(name, '.', parameters - name) : NULL;
    if (!dot || name[strlen(name) - 1] != ')' || memchr(name, ' ', dot - name))
        return false;
    jvm_qualify(out, (struct text){name, dot - name}, (struct text){dot + 1, parameters - dot - 1});
    return out->items != NULL;
}

static bool split_name(const char *name, struct name_fields *fields)
{
    return jvm_split_name(name, &fields->name);
}

RUNTIME_NAMING(
    hotspot, .language = JVM_LANGUAGE, .files = "java libjvm.so libjli.so",
    .plumbing =
        "call_stub JavaCalls::call* jni_invoke_* jni_Call*Method* Reflection::invoke* JVM_InvokeMethod "
        "*I2C/C2I?adapters*",
    .split_name = split_name);
