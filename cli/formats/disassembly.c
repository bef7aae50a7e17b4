/* A thin layer over Capstone's printer. */
#include "cli/formats/disassembly.h"

#include "capstone_compat.h"
#include "cli/terminal.h"
#include "vec.h"

#include <elf.h>

struct disassembler {
    csh handle;
    cs_insn *insn;
    struct bytes text;
};

struct disassembler *disassembler_open(unsigned machine)
{
    csh handle;
    cs_err error = machine == EM_X86_64    ? cs_open(CS_ARCH_X86, CS_MODE_64, &handle)
                   : machine == EM_AARCH64 ? cs_open(CS_ARCH_AARCH64, CS_MODE_ARM, &handle)
                                           : CS_ERR_ARCH;
    if (error != CS_ERR_OK)
        return NULL;
    struct disassembler *disassembler = zeroed(1, sizeof *disassembler);
    *disassembler = (struct disassembler){.handle = handle, .insn = must_have(cs_malloc(handle))};
    return disassembler;
}

void disassembler_close(struct disassembler *disassembler)
{
    if (!disassembler)
        return;
    cs_free(disassembler->insn, 1);
    cs_close(&disassembler->handle);
    vec_free(&disassembler->text);
    free(disassembler);
}

const char *disassembler_text(struct disassembler *disassembler, struct code code)
{
    struct bytes *text = &disassembler->text;
    cs_insn *insn = disassembler->insn;
    struct code rest = code;
    text->count = 0;
    if (cs_disasm_iter(disassembler->handle, &rest.bytes, &rest.size, &rest.address, insn) && !rest.size) {
        must(bytes_printf(text, *insn->op_str ? "%-7s %s" : "%s%s", insn->mnemonic, insn->op_str));
    } else {
        must(bytes_printf(text, ".byte  "));
        for (size_t i = 0; i < code.size; i++)
            must(bytes_printf(text, " %02x", code.bytes[i]));
    }
    return (const char *)text->items;
}
