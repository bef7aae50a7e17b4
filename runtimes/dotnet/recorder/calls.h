/* Which methods the IL of a method calls. */
#pragma once

#include "runtimes/dotnet/recorder/methods.h"

/* Whether `method` has a call that can lead to one named `callee`, which is qualified. True in doubt. */
bool dotnet_method_may_call(struct target *target, struct dotnet_method method, const char *callee);
