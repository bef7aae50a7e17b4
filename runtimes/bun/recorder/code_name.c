#include "runtimes/bun/recorder/code_name.h"

#include "runtimes/naming.h"

bool jsc_name_parse(const char *text, struct jsc_name *name)
{
    static const char *const tiers[][2] = {
        {"JSC-Baseline: ", "Baseline"}, {"JSC-DFG: ", "DFG"}, {"JSC-FTL: ", "FTL"}};
    for (size_t i = 0; i < COUNT_OF(tiers); i++) {
        size_t size = strlen(tiers[i][0]);
        const char *hash = strncmp(text, tiers[i][0], size) == 0 ? strrchr(text, '#') : NULL;
        if (hash) {
            *name = (struct jsc_name){tiers[i][1], {text + size, hash - text - size}, hash};
            return true;
        }
    }
    return false;
}

/* The hash is all that tells functions with no name apart. */
static bool split_name(const char *text, struct name_fields *fields)
{
    struct jsc_name name;
    if (!jsc_name_parse(text, &name))
        return false;
    fields->tier = name.tier;
    return !(name.function.size ? vec_append(&fields->name, name.function.at, name.function.size)
                                : bytes_printf(&fields->name, "(anonymous %s)", name.hash));
}

RUNTIME_NAMING(bun, .language = JSC_LANGUAGE, .files = "bun bun-profile bun.exe",
               .plumbing = "JSC-*Thunk:* JSC-*OSR*", .split_name = split_name);
