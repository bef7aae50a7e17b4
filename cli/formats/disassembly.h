/* Instructions as text, through Capstone, for either instruction set on any host. */
#pragma once

#include "basics.h"

struct disassembler;

/* `machine` is an ELF e_machine. Returns NULL if it is not supported. */
struct disassembler *disassembler_open(unsigned machine);
void disassembler_close(struct disassembler *disassembler);

/* The text of the one instruction that is all of `code`, or its bytes if Capstone does not know it. Valid
 * until the next call. */
const char *disassembler_text(struct disassembler *disassembler, struct code code);
