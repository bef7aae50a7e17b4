/* What views need to know of LuaJIT. */
#include "runtimes/naming.h"

RUNTIME_NAMING(luajit, .language = "Lua", .files = "luajit luajit-* libluajit*",
               .plumbing = "lj_BC_* lj_vm_* lj_ff_* lj_fff_* lj_vmeta_* lj_cont_*",
               .advice = "The functions of LuaJIT 2.1 with GC64 show when 'jitspy record' starts a program "
                         "that exports Lua's C API, unless JITSPY_NAMES leaves out 'luajit'.");
