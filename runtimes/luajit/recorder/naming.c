/* What views need to know of LuaJIT. */
#include "runtimes/naming.h"

RUNTIME_NAMING(luajit, .language = "Lua", .files = "luajit luajit-* libluajit*",
               .plumbing = "lj_BC_* lj_vm_* lj_ff_* lj_fff_* lj_vmeta_* lj_cont_*",
               .advice = "LuaJIT's own functions show when `jitspy record` starts the program, if it is "
                         "LuaJIT 2.1 with 64-bit references (GC64) and exports its C API.");
