/* The names of Java methods in a profile. */
#pragma once

#include "name.h"
#include "runtimes/activities.h"

#define JVM_LANGUAGE "Java"

extern const struct runtime_activity jvm_activities[];

/* Appends "java.util.Map.put" for "java/util/Map" or "java.util.Map", and "put". A class that the JVM has
 * generated loses the serial number and the address, which differ from run to run. */
void jvm_qualify(struct bytes *out, struct text class, struct text method);

/* The same from a name in a dump, as "java.util.Map.put(int)". Returns false if it is no method's. */
bool jvm_split_name(const char *name, struct bytes *out);

/* Whether that is glue for lambdas or method handles, which Java's own stack traces leave out too. */
bool jvm_is_glue(const char *name);
