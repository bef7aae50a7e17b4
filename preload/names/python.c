/* CPython 3.12 and later have no JIT to watch, but can call each Python function through a trampoline of its
 * own, and list those in a perf map. Each call then takes room on the C stack, so a program that prepares for
 * deep recursion has them turned off again. */
#include "loaded.h"
#include "preload/log.h"
#include "preload/os/peek.h"
#include "preload/os/sys.h"
#include "source.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

/* Through trampolines, calls nest 5,000 deep in 3.12.3 and later, and in earlier ones not even the default
 * 1,000. */
enum { FIRST_VERSION = 0x030c0300, DEEPEST_RECURSION = 4000 };
enum { METHOD_OF_ONE_ARGUMENT = 8 };

#define SET_LIMIT "setrecursionlimit"

/* All of it is in CPython's stable ABI. */
static struct {
    int (*add_pending_call)(int (*function)(void *), void *argument);
    void *(*get)(const char *name);
    int (*set)(const char *name, void *object);
    void *(*attribute)(void *object, const char *name);
    void *(*new_function)(void *method, void *self, void *module);
    void *(*call)(void *function, ...);
    int (*recursion_limit)(void);
    void (*hold)(void *object), (*release)(void *object), (*clear_error)(void);
    void *set_limit; /* sys.setrecursionlimit as it was */
} python;

static atomic_bool unguarded;

static void *set_limit(void *module, void *limit)
{
    (void)module;
    void *result = python.call(python.set_limit, limit, NULL);
    void *stop = result && python.recursion_limit() > DEEPEST_RECURSION
                     ? python.get("deactivate_stack_trampoline")
                     : NULL;
    if (stop) {
        log_stats("python: the recursion limit is above %d, so functions are no longer named",
                  DEEPEST_RECURSION);
        python.release(python.call(stop, NULL));
        python.clear_error();
    }
    return result;
}

/* On the main thread, between two bytecodes. */
static int guard_limit(void *unused)
{
    (void)unused;
    static struct {
        const char *name;
        void *(*function)(void *module, void *argument);
        int flags;
        const char *help;
    } method;
    python.set_limit = python.get(SET_LIMIT);
    if (!python.set_limit)
        return 0;
    python.hold(python.set_limit);
    method = (__typeof__(method)){SET_LIMIT, set_limit, METHOD_OF_ONE_ARGUMENT,
                                  SET_LIMIT "($module, limit, /)\n--\n\nLimits how deep calls may nest."};
    void *module = python.attribute(python.set_limit, "__self__");
    void *module_name = module ? python.attribute(python.set_limit, "__module__") : NULL;
    void *function = module_name ? python.new_function(&method, module, module_name) : NULL;
    if (function)
        python.set(SET_LIMIT, function);
    python.release(function);
    python.release(module_name);
    python.release(module);
    python.clear_error();
    return 0;
}

/* The first code after our answer is the first trampolines, so the interpreter is there. */
static void code_mapped(void)
{
    if (unguarded && atomic_exchange(&unguarded, false))
        python.add_pending_call(guard_limit, NULL);
}

#define BIND(member, name) (python.member = (void *)loaded_lookup(object, name))

static bool bind_calls(const struct loaded *object)
{
    return BIND(add_pending_call, "Py_AddPendingCall") && BIND(get, "PySys_GetObject") &&
           BIND(set, "PySys_SetObject") && BIND(attribute, "PyObject_GetAttrString") &&
           BIND(new_function, "PyCFunction_NewEx") && BIND(call, "PyObject_CallFunctionObjArgs") &&
           BIND(recursion_limit, "Py_GetRecursionLimit") && BIND(hold, "Py_IncRef") &&
           BIND(release, "Py_DecRef") && BIND(clear_error, "PyErr_Clear");
}

/* Where a policy forbids it, CPython would refuse to start. */
static bool may_make_code(void)
{
    void *page = sys_map(sys_page_size());
    bool allowed = page && !sys(SYS_mprotect, page, sys_page_size(), PROT_READ | PROT_EXEC);
    if (page)
        sys_unmap(page, sys_page_size());
    return allowed;
}

static const char *answer(const char *name)
{
    if (strcmp(name, "PYTHONPERFSUPPORT") != 0 || !(settings.names & NAMES_PERFMAP))
        return NULL;
    /* Trampolines would turn off the experimental JIT, or replace the jitdump that the user asked for. */
    const char *jit = variable_of_user("PYTHON_JIT");
    if ((jit && jit[0] != '0') || variable_of_user("PYTHON_PERF_JIT_SUPPORT"))
        return NULL;
    struct loaded object;
    unsigned long version;
    if (!peek_all(loaded_find("Py_Version", &object), &version, sizeof version) || version < FIRST_VERSION ||
        !bind_calls(&object) || !may_make_code())
        return NULL;
    unguarded = true;
    host_map_set_caused();
    return "1";
}

const struct source python_source = {.bit = NAMES_PYTHON, .variable = answer, .code_mapped = code_mapped};
