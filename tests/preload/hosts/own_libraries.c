/* A host with its own Capstone, given an allocator of its own, and its own libunwind. */
#include "tests/preload/hosts/host.h"

#define UNW_LOCAL_ONLY
#include <capstone.h>
#include <libunwind.h>
#include <stdatomic.h>
#include <stdio.h>

static atomic_int allocations;

static void *count_calloc(size_t count, size_t size)
{
    allocations++;
    return calloc(count, size);
}

static void own_capstone(void)
{
    static const uint8_t mips[] = {0x03, 0xe0, 0x00, 0x08}; /* which the library's copy cannot decode */
    cs_opt_mem allocator = {malloc, count_calloc, realloc, free, vsnprintf};
    MUST(cs_option(0, CS_OPT_MEM, (size_t)&allocator) == CS_ERR_OK);
    uint8_t *area = host_begin();
    csh handle;
    cs_insn *instruction;
    MUST(cs_open(CS_ARCH_MIPS, CS_MODE_MIPS32 | CS_MODE_BIG_ENDIAN, &handle) == CS_ERR_OK);
    MUST(cs_disasm(handle, mips, sizeof mips, 0, 1, &instruction) == 1);
    host_go_on(area);
    say("%s %s, after %d allocations", instruction->mnemonic, instruction->op_str, allocations);
}

static void own_libunwind(void)
{
    void *frames[16];
    uint8_t *area = host_begin();
    say("%d frames", unw_backtrace(frames, 16));
    host_go_on(area);
    say("%d frames", unw_backtrace(frames, 16));
}

SCENARIO_MAIN(PLAY(own_capstone), PLAY(own_libunwind))
