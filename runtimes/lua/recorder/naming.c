/* What views need to know of Lua. */
#include "runtimes/naming.h"

RUNTIME_NAMING(lua, .language = "Lua", .files = "lua lua5.* liblua.so* liblua5.* liblua-5.*",
               .plumbing = "lua[VD]_* lua_call lua_callk lua_pcall lua_pcallk lua_resume",
               .advice = "Lua's functions show when 'jitspy record' starts a program that exports Lua's C "
                         "API, unless JITSPY_NAMES leaves out 'lua'.");
