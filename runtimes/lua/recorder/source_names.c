/* Names the functions of Lua and LuaJIT from the lines that define them. */
#include "runtimes/lua/chunk.h"
#include "runtimes/walk_namer.h"

#include <string.h>

static bool name_line(const char *line, uint64_t number, char *name)
{
    (void)number;
    return lua_defined_name(line, name);
}

static void name_from_source(struct recorded_process *process, struct source_function *function)
{
    if (strcmp(function->name, LUA_ANONYMOUS) == 0)
        function->name = source_name_at(process, function, name_line) ?: function->name;
}

RUNTIME_NAMER(lua, .language = "Lua", .rename = name_from_source);
