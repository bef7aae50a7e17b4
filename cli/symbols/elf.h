/* The functions of an ELF file on this machine. */
#pragma once

#include "cli/symbols/routine.h"

struct elf_file;

/* Takes over `descriptor`. Appends the functions to `out`, disjoint and in order of offset: those with a
 * symbol, here or in a separate debug file, PLT entries, and those that only the unwind tables know. They
 * point into the result, which is NULL if this is no ELF file. */
struct elf_file *elf_file_open(int descriptor, const char *path, struct routines *out);
void elf_file_close(struct elf_file *file);

/* A descriptor for a copy of this kernel's vDSO, or -1. */
int vdso_open(void);
