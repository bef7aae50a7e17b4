/* Joins a running HotSpot as a JVMTI agent would. A thread of ours waits until the JVM has started, attaches
 * as a daemon, turns the events on, has the existing code listed, and ends. */
#include "os/loaded.h"
#include "os/log.h"
#include "os/safe_read.h"
#include "os/sys.h"
#include "os/thread.h"
#include "runtimes/host.h"
#include "runtimes/hotspot/host/jvmti.h"

#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>

#define CREATED_VMS "JNI_GetCreatedJavaVMs"
#define THREAD_NAME "jitspy-jvm"

/* A JVM starts in 20 to 40 ms when nothing holds it up. The pause grows by a quarter each time, so that these
 * tries take about ten minutes. */
#define FIRST_PAUSE (4 * MILLISECOND)
enum { MOST_TRIES = 48 };

/* Up to JDK 20, JNI_GetCreatedJavaVMs gives out a JVM that is still being built, and attaching to that
 * crashes. The main, reference and finalizer threads start before it can take a visitor, and all others
 * after. */
enum { THREADS_WHEN_BUILT = 4, LARGEST_FIELD = 256 };

static struct loaded libjvm;
static int (*created_vms)(struct java_interface **vms, int room, int *count);

/* The number that libjvm exports as gHotSpotVMStruct<what>, or UINT64_MAX. */
#define DESCRIBED(what)                                                                                      \
    ({                                                                                                       \
        uint64_t number_;                                                                                    \
        safe_read_all(loaded_lookup(&libjvm, "gHotSpotVMStruct" what), &number_, sizeof number_)             \
            ? number_                                                                                        \
            : UINT64_MAX;                                                                                    \
    })

/* HotSpot describes its own variables for debuggers, in a constant table. Returns the address of one, or 0.
 */
static uint64_t find_variable(const char *class, const char *field)
{
    uint64_t entry = DESCRIBED("s"), stride = DESCRIBED("EntryArrayStride");
    uint64_t class_at = DESCRIBED("EntryTypeNameOffset"), field_at = DESCRIBED("EntryFieldNameOffset");
    uint64_t address_at = DESCRIBED("EntryAddressOffset");
    if (!entry || entry == UINT64_MAX || stride > LARGEST_FIELD ||
        MAX(MAX(class_at, field_at), address_at) >= stride)
        return 0;
    for (const char *name; (name = *(const char **)(entry + field_at)); entry += stride)
        if (strcmp(name, field) == 0 && strcmp(*(const char **)(entry + class_at), class) == 0)
            return *(const uint64_t *)(entry + address_at);
    return 0;
}

static bool pause_for_try(int *tries)
{
    uint64_t pause = FIRST_PAUSE;
    for (int i = 0; i < *tries; i++)
        pause += pause / 4;
    static const _Atomic uint32_t never;
    for (uint64_t deadline = sys_now() + pause; sys_wait(&never, 0, deadline);)
        continue;
    return ++*tries < MOST_TRIES;
}

static struct java_interface *built_vm(uint64_t thread_count)
{
    struct java_interface *vm;
    int threads, count = 0;
    bool built = safe_read_all(thread_count, &threads, sizeof threads) && threads >= THREADS_WHEN_BUILT;
    return built && created_vms(&vm, 1, &count) == 0 && count == 1 ? vm : NULL;
}

/* None of these capabilities changes the code that the compilers make. Returns 0 or JVMTI's error. */
static int subscribe(struct java_interface *jvmti)
{
    struct jvmti_capabilities wanted = {
        .source_file_name = 1, .line_numbers = 1, .compiled_method_load_events = 1};
    int error = jvmti_add_capabilities(jvmti, &wanted);
    error = error ? error : jvmti_set_callbacks(jvmti, &hotspot_callbacks);
    for (int event = JVMTI_METHOD_LOAD; !error && event <= JVMTI_DYNAMIC_CODE; event++)
        error = jvmti_enable(jvmti, event);
    error = error ? error : jvmti_replay(jvmti, JVMTI_DYNAMIC_CODE);
    return error ? error : jvmti_replay(jvmti, JVMTI_METHOD_LOAD);
}

static int visit(struct java_interface *vm, int *tries)
{
    void *jni;
    int error =
        jni_attach_as_daemon(vm, &jni, &(struct jni_attach_arguments){JNI_VERSION, THREAD_NAME, NULL});
    if (error)
        return error;
    /* JVMTI opens a little later than JNI does. */
    struct java_interface *jvmti;
    while ((error = jni_get_env(vm, &jvmti, JVMTI_VERSION)) == JNI_DETACHED && pause_for_try(tries))
        continue;
    error = error ? error : subscribe(jvmti);
    jni_detach(vm);
    return error;
}

static void *join_vm(void *unused)
{
    sys(SYS_prctl, PR_SET_NAME, THREAD_NAME);
    uint64_t thread_count = find_variable("Threads", "_number_of_threads");
    if (!thread_count) {
        log_warn("hotspot: this JVM does not describe itself as HotSpot does; the scanner names its code");
        return unused;
    }
    struct java_interface *vm = NULL;
    int tries = 0;
    while (!vm && pause_for_try(&tries))
        vm = built_vm(thread_count);
    /* A short program may end first, which is nothing to warn of. */
    int error = vm ? visit(vm, &tries) : JNI_DETACHED;
    if (error)
        log_stats("hotspot: JNI or JVMTI refused with error %d; the scanner names its code", error);
    else
        names_set_telling(TELLING_NOW);
    return unused;
}

static void look_for_jvm(void)
{
    static atomic_bool found;
    struct loaded object;
    uint64_t function = !found && names_host_has(CREATED_VMS) ? loaded_find(CREATED_VMS, &object) : 0;
    if (!function || atomic_exchange(&found, true))
        return;
    names_set_telling(TELLING_SOON);
    libjvm = object;
    created_vms = (void *)function;
    /* The thread starts with our mask, and must take none of the host's signals. */
    static struct thread thread;
    sigset_t all, before;
    sigfillset(&all);
    if (sys(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, _NSIG / 8))
        return;
    int error = thread_start(&thread, join_vm);
    sys(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, _NSIG / 8);
    if (error)
        log_warn("hotspot: cannot start a thread: %E; the scanner names its code", error);
}

RUNTIME_HOST(hotspot, .generator_seen = look_for_jvm);
