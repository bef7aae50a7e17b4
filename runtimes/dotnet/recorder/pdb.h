/* Source files and lines from a portable PDB. Methods go by their rows in the assembly's MethodDef table. */
#pragma once

#include "runtimes/dotnet/recorder/metadata.h"

/* Appends the path of the method's source and a NUL that `count` leaves out. Returns false if it has none, or
 * more than one. */
bool pdb_file(const struct metadata *pdb, uint32_t method, struct bytes *out);

/* The line of the statement that holds `il_offset`, or else of the first one. 0 if pdb_file gives no file. */
uint32_t pdb_line(const struct metadata *pdb, uint32_t method, uint32_t il_offset);
