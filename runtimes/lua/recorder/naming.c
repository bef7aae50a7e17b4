/* What views need to know of Lua. */
#include "runtimes/naming.h"

RUNTIME_NAMING(lua, .language = "Lua", .files = "lua lua5.* liblua.so* liblua5.* liblua-5.*",
               .plumbing = "lua[VD]_* lua_call lua_callk lua_pcall lua_pcallk lua_resume",
               .advice =
                   "Lua's own functions show when `jitspy record` starts the program, and its executable "
                   "or a library exports Lua's C API.");
