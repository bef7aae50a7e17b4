/* Parsers of what runtimes say about their code. They are pure, work on a copy, and trust none of its bytes.
 */
#pragma once

#include "reported_symbol.h"
#include "vec.h"

/* Takes each function that a parser finds. The symbol is valid during the call. */
struct symbol_sink {
    void *context;
    void (*take)(void *context, const struct reported_symbol *symbol);
};

/* An ELF object as the GDB JIT interface has it, with its sections at their addresses in the process.
 * Returns 0, or -ENOEXEC if it is none. It allocates for lines, and does without them if it cannot. */
int gdb_elf_parse(const uint8_t *bytes, size_t size, struct symbol_sink sink);

/* The bytes that a relocation in such an object's DWARF writes, or 0 for a kind that DWARF does not need. */
size_t gdb_elf_relocation_size(unsigned machine, unsigned type);

/* An entry in a runtime's own format, which its folder in runtimes/ parses. Returns 0, -ENOMEM, or -ENOEXEC,
 * with nothing handed over, unless every byte fits the format. It allocates. */
int runtimes_parse_gdb_entry(const uint8_t *bytes, size_t size, struct symbol_sink sink);

/* How eh_frame_parse gets at a section, whose size is not known beforehand. */
struct eh_frame_reader {
    /* Copies memory; returns how many bytes it could. */
    size_t (*read)(uint64_t address, void *out, size_t size);
    unsigned machine; /* the e_machine that the CFI is for */
};

/* The .eh_frame section at `address`, up to the empty entry that ends it. A symbol has no name, and has CFI
 * only if that holds wherever it is put. It allocates nothing. Returns 0 or -ENOEXEC. */
int eh_frame_parse(struct eh_frame_reader reader, uint64_t address, struct symbol_sink sink);
