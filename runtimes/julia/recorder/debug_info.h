/* The DWARF of Julia's code: in its system image, in a package's image, or in an object of its JIT. */
#pragma once

#include "basics.h"

struct debug_info;

/* One function of those that an instruction is in. The texts live as long as the debug_info. */
struct source_position {
    const char *name, *file;
    uint32_t line;
};

/* Both return NULL if there is no DWARF of Julia code. The bytes of a linked file must outlive the result. */
struct debug_info *debug_info_open_file(struct code bytes);
/* Takes over `bytes`, from mem_alloc: an object that is not relocated, but whose sections have addresses. */
struct debug_info *debug_info_open_object(uint8_t *bytes, size_t size);

/* Accepts NULL. */
void debug_info_close(struct debug_info *info);

/* Fills in the function that was compiled, then the calls inlined at `address`. Returns how many that is. */
size_t debug_info_look_up(struct debug_info *info, uint64_t address, struct source_position *out,
                          size_t room);
