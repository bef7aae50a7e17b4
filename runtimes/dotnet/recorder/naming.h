/* .NET's spelling of a method: "int32 [Shop] Shop.Orders`1[System.Int32]::Parse(string)[OptimizedTier1]". */
#pragma once

#include "runtimes/naming.h"

#define DOTNET_LANGUAGE ".NET"
#define TIER_REPLACED_ON_STACK "Tier-1 OSR"
#define TIER_PRECOMPILED "ReadyToRun"

/* Fills in the name, as "Shop.Orders.Parse" with a NUL behind it, the tier and `assembly`. Returns false for
 * a stub. */
bool dotnet_split_name(const char *name, struct name_fields *fields, struct text *assembly);
