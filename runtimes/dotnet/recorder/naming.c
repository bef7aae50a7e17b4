/* Takes .NET's names apart. Type arguments and parameters are left out, so that a method is one row. */
#include "runtimes/dotnet/recorder/naming.h"

static const char *tier_of(const char *name)
{
    static const char *const tiers[][2] = {
        {"[QuickJitted]", "Tier-0"},
        {"[InstrumentedTier]", "Tier-0 instrumented"},
        {"[OptimizedTier1]", "Tier-1"},
        {"[InstrumentedTierOptimized]", "Tier-1 instrumented"},
        {"[OptimizedTier1OSR]", TIER_REPLACED_ON_STACK},
        {"[Optimized]", "FullOpts"},
        {"[MinOptJitted]", "MinOpts"},
        {"[PreJIT]", TIER_PRECOMPILED},
        {"[PreJit-cold]", TIER_PRECOMPILED},
    };
    const char *last = strrchr(name, '[');
    for (size_t i = 0; last && i < COUNT_OF(tiers); i++)
        if (!strcmp(last, tiers[i][0]))
            return tiers[i][1];
    return NULL;
}

/* The assembly is the last word in brackets before the type, which has no space outside brackets. */
static bool find_assembly(const char *name, const char *type_end, struct text *assembly)
{
    int depth = 0;
    const char *space = type_end;
    for (; space > name && (*space != ' ' || depth); space--)
        depth += (*space == ']') - (*space == '[');
    const char *open = memrchr(name, '[', space - name);
    if (!open || space[-1] != ']')
        return false;
    *assembly = (struct text){open + 1, space - open - 2};
    return true;
}

/* "Outer`1+Inner[System.Int32]" becomes "Outer.Inner". */
static bool put_type(struct bytes *out, const char *at, const char *end)
{
    bool in_arity = false;
    for (; at < end && *at != '['; at++) {
        in_arity = *at == '`' || (in_arity && *at != '+');
        if (!in_arity && *at != '\\' && vec_push(out, *at == '+' ? '.' : *at))
            return false;
    }
    return true;
}

bool dotnet_split_name(const char *name, struct name_fields *fields, struct text *assembly)
{
    const char *colons = strstr(name, "::");
    if (!colons || !strncmp(name, "stub", 4) || strstr(name, "::IL_STUB_") ||
        !find_assembly(name, colons, assembly))
        return false;
    fields->tier = tier_of(name);
    const char *method = colons + 2;
    return put_type(&fields->name, assembly->at + assembly->size + 2, colons) &&
           !bytes_printf(&fields->name, ".%.*s", (int)strcspn(method, "("), method);
}

static bool split_name(const char *name, struct name_fields *fields)
{
    struct text assembly;
    return dotnet_split_name(name, fields, &assembly);
}

RUNTIME_NAMING(dotnet, .language = DOTNET_LANGUAGE,
               .files = "dotnet libcoreclr.so libhostfxr.so libhostpolicy.so",
               .plumbing = "stub?*<*> *::IL_STUB_* CallDescrWorker* ThePreStub DelayLoad_*",
               .split_name = split_name);
