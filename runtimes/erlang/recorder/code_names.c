/* Erlang's names, for the frame decoder and for the views. */
#include "runtimes/erlang/recorder/code_names.h"

#include "runtimes/naming.h"

enum erlang_code erlang_code_of(const char *name)
{
    static const char bottom[] = "erts_beamasm:normal_exit/0";
    name = erlang_plain_name(name);
    if (strncmp(name, bottom, strlen(bottom)) == 0)
        return ERLANG_BOTTOM;
    if (strcmp(name, "global::process_main") == 0)
        return ERLANG_SCHEDULER;
    const char *colon = strchr(name, ':'), *arity = strrchr(name, '/');
    uint64_t fingerprint;
    if (!colon || name_to_fingerprint(text_of(name), &fingerprint))
        return ERLANG_UNKNOWN;
    if (arity > colon && arity[1] && !arity[1 + strspn(arity + 1, "0123456789")])
        return ERLANG_FUNCTION;
    return colon[1] == ':' ? ERLANG_FRAGMENT : ERLANG_UNKNOWN;
}

static bool split_name(const char *name, struct name_fields *fields)
{
    name = erlang_plain_name(name);
    return erlang_code_of(name) == ERLANG_FUNCTION && !vec_append(&fields->name, name, strlen(name));
}

RUNTIME_NAMING(erlang, .language = "Erlang", .files = "beam.smp beam.*.smp", .split_name = split_name,
               .plumbing =
                   "*::codeHeader *::codeFooter *-CodeInfoPrologue *erts_beamasm:* *global::dispatch_* "
                   "*global::call_light_bif_shared *global::call_bif_shared *global::call_nif_* "
                   "*global::apply_fun_shared *global::export_trampoline *global::i_test_yield_shared");
