/* The __register_frame hook. A JIT that lets exceptions pass through its code hands libgcc the exact range
 * and the unwind rules of each function.
 *
 * It is exported under libgcc's symbol versions only, none of them the default. So it takes the calls of
 * objects that were linked with libgcc, and a host that probes for the symbol does not find ours. */
#include "os/dl.h"
#include "os/machine.h"
#include "os/objects.h"
#include "os/safe_read.h"
#include "os/sys.h"
#include "registered_code.h"
#include "runtimes/host.h"

#define NAME "__register_frame"

/* LuaJIT describes a whole area, of 4 KiB or more less a header, as one function. */
enum { SMALLEST_AREA = 2048 };

static void post(void *context, const struct reported_symbol *symbol)
{
    (void)context;
    bool is_area = symbol->range.end % sys_page_size() == 0 && range_size(symbol->range) >= SMALLEST_AREA;
    if (is_function_range(symbol->range) && !is_area)
        host_report(symbol);
}

struct definition_search {
    uint64_t caller;
    const char *caller_path;
    void *first;
    unsigned count;
};

static bool search_object(const struct object *object, void *context)
{
    struct definition_search *search = context;
    void *function = object_is_ours(object) ? NULL : object_function(object, NAME);
    if (function && !search->count++)
        search->first = function;
    if (range_size(object_segment_at(object, search->caller)))
        search->caller_path = object->info->dlpi_name;
    return true;
}

/* As the loader would: the global objects first, then the caller's own dependencies. */
static void *choose_definition(const char *caller_path)
{
    void *function = DL(dlsym)(RTLD_NEXT, NAME);
    void *caller = function || !caller_path ? NULL : DL(dlopen)(caller_path, RTLD_LAZY | RTLD_NOLOAD);
    if (caller) {
        function = DL(dlsym)(caller, NAME);
        DL(dlclose)(caller);
    }
    DL(dlerror)();
    return function;
}

/* Not remembered: a libgcc that came with a plugin may go with it, and the next plugin may bring another. */
static void *hidden_definition(uint64_t caller)
{
    struct definition_search search = {.caller = caller};
    objects_each(search_object, &search);
    void *chosen = search.count > 1 && DL(dlsym) ? choose_definition(search.caller_path) : NULL;
    return chosen ? chosen : search.first;
}

HOOK void jitspy_register_frame(void *section)
{
    int saved = errno;
    void (*next)(void *) = hidden_definition((uintptr_t)__builtin_return_address(0));
    if (names_allow(settings.names, "frames"))
        eh_frame_parse((struct eh_frame_reader){safe_read, HOST_MACHINE}, (uintptr_t)section,
                       (struct symbol_sink){.take = post});
    errno = saved;
    if (next)
        next(section);
}

/* The version differs between machines. frames.map declares both, and hides the name above. */
__asm__(".symver jitspy_register_frame, " NAME "@GCC_3.0");
HOOK void jitspy_register_frame_too(void *section) __attribute__((alias("jitspy_register_frame")));
__asm__(".symver jitspy_register_frame_too, " NAME "@GLIBC_2.0");
