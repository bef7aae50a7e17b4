/* The DWARF values that unwind information uses, by their standard names: those of DWARF 5, of the Linux
 * Standard Base (DW_EH_PE_*), and of the ABIs. The library builds without elfutils, whose <dwarf.h> has the
 * same names: include only one of the two. */
#pragma once

/* Call frame instructions. The last three keep an operand in their low bits. */
enum {
    DW_CFA_nop = 0x00,
    DW_CFA_set_loc = 0x01,
    DW_CFA_advance_loc1 = 0x02,
    DW_CFA_advance_loc2 = 0x03,
    DW_CFA_advance_loc4 = 0x04,
    DW_CFA_offset_extended = 0x05,
    DW_CFA_restore_extended = 0x06,
    DW_CFA_undefined = 0x07,
    DW_CFA_same_value = 0x08,
    DW_CFA_register = 0x09,
    DW_CFA_remember_state = 0x0a,
    DW_CFA_restore_state = 0x0b,
    DW_CFA_def_cfa = 0x0c,
    DW_CFA_def_cfa_register = 0x0d,
    DW_CFA_def_cfa_offset = 0x0e,
    DW_CFA_def_cfa_expression = 0x0f,
    DW_CFA_expression = 0x10,
    DW_CFA_offset_extended_sf = 0x11,
    DW_CFA_def_cfa_sf = 0x12,
    DW_CFA_def_cfa_offset_sf = 0x13,
    DW_CFA_val_offset = 0x14,
    DW_CFA_val_offset_sf = 0x15,
    DW_CFA_val_expression = 0x16,
    DW_CFA_AARCH64_negate_ra_state = 0x2d,
    DW_CFA_GNU_args_size = 0x2e,
    DW_CFA_advance_loc = 0x40,
    DW_CFA_offset = 0x80,
    DW_CFA_restore = 0xc0,
    CFA_OPCODE_MASK = 0xc0,
    CFA_OPERAND_MASK = 0x3f,
};

/* Operations of expressions. */
enum { DW_OP_deref = 0x06, DW_OP_plus_uconst = 0x23, DW_OP_breg0 = 0x70 };

/* How a pointer in .eh_frame is encoded: a format, and what it is relative to. */
enum {
    DW_EH_PE_absptr = 0x00,
    DW_EH_PE_udata4 = 0x03,
    DW_EH_PE_udata8 = 0x04,
    DW_EH_PE_sdata4 = 0x0b,
    DW_EH_PE_sdata8 = 0x0c,
    DW_EH_PE_pcrel = 0x10,
    DW_EH_PE_datarel = 0x30,
    DW_EH_PE_indirect = 0x80,
    DW_EH_PE_omit = 0xff,
    EH_PE_FORMAT_MASK = 0x0f,
};

/* Register numbers. x86-64's return address has a column of its own. */
enum { DWARF_X86_64_RBP = 6, DWARF_X86_64_RSP = 7, DWARF_X86_64_RA = 16 };
enum { DWARF_AARCH64_FP = 29, DWARF_AARCH64_LR = 30, DWARF_AARCH64_SP = 31 };
