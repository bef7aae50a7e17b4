/* Has Julia register its code through the GDB JIT interface, which it does only when asked. It asks once, as
 * it starts; a later question is the program's. */
#include "os/loaded.h"
#include "runtimes/host.h"

#include <stdatomic.h>
#include <string.h>

static const char *answer(const char *name)
{
    static atomic_bool has_answered;
    struct loaded julia;
    bool asks = strcmp(name, "ENABLE_GDBLISTENER") == 0;
    return asks && loaded_find("jl_ver_major", &julia) && !atomic_exchange(&has_answered, true) ? "1" : NULL;
}

RUNTIME_HOST(julia, .variable = answer);

/* The source `gdb` reads the same list, so its word turns the switch on too. */
static const struct runtime_host for_gdb = {.name = "gdb", .variable = answer};
__attribute__((used, section("jitspy_hosts"))) static const struct runtime_host *for_gdb_entry = &for_gdb;
