/* The JVM's signatures, spelt as in Java source and stack traces. */
#pragma once

#include <stddef.h>

/* Writes a name such as "java.util.Map.put(java.lang.Object, int[])" from the JVM's signature of the class
 * and the method's name and descriptor, cut to `size` with its NUL. */
void java_method_name(const char *class, const char *method, const char *descriptor, char *out, size_t size);

/* Writes a path such as "java/util/Map.java" from the class's signature and the name of its source file. */
void java_source_path(const char *class, const char *file, char *out, size_t size);
