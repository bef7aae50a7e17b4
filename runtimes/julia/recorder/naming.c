/* Julia's symbols, such as "julia_parse!_1234", for code whose DWARF could not be read. */
#include "runtimes/naming.h"

static bool split_name(const char *name, struct name_fields *fields)
{
    if (strncmp(name, "julia_", 6) != 0 && strncmp(name, "japi1_", 6) != 0 && strncmp(name, "japi3_", 6) != 0)
        return false;
    const char *start = name + 6, *number = strrchr(start, '_');
    return number && number > start && !number[1 + strspn(number + 1, "0123456789.")] &&
           !vec_append(&fields->name, start, number - start);
}

RUNTIME_NAMING(julia, .language = "Julia", .files = "julia libjulia.so* libjulia-internal.so*",
               .plumbing =
                   "jfptr_* jlcapi_* jlplt_* tojlinvoke* ijl_apply_generic ijl_invoke _jl_invoke jl_fptr_* "
                   "jl_f__apply_iterate jl_f__call_latest jl_f_invokelatest jl_f_invoke do_apply "
                   "ijl_toplevel_eval* jl_toplevel_eval_flex jl_interpret_toplevel_thunk jl_eval_module_expr "
                   "eval_body eval_stmt_value eval_value do_call",
               .split_name = split_name);
