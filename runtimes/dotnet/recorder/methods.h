/* Finds what a MethodDesc of the runtime's stands for: a row in the metadata of an assembly. */
#pragma once

#include "hashmap.h"
#include "name.h"
#include "os/target.h"
#include "runtimes/dotnet/recorder/metadata.h"

struct dotnet_assembly {
    struct metadata metadata;
    struct metadata pdb; /* empty if there is none */
    struct bytes metadata_bytes, pdb_bytes;
    uint64_t name_address;
    uint64_t origin; /* what the relative addresses of method bodies count from, or 0 */
};

struct dotnet_method {
    const struct dotnet_assembly *assembly; /* NULL if the method is unknown */
    uint32_t row;
};

/* Starts zeroed, but for `target`. */
struct dotnet_methods {
    struct target *target;
    bool is_learned;
    unsigned name_offset, type_row_shift;
    struct hashmap assemblies; /* by the address of their name */
};

/* Learns the layout from a method that the runtime has named. Returns whether that bore it out. */
bool dotnet_methods_learn(struct dotnet_methods *methods, uint64_t method, struct text assembly,
                          const char *name);

struct dotnet_method dotnet_methods_find(struct dotnet_methods *methods, uint64_t method);

bool dotnet_methods_is_named(struct dotnet_methods *methods, uint64_t address, const char *name);

void dotnet_methods_free(struct dotnet_methods *methods);
