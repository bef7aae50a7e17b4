/* Fits Capstone into a host: only this machine's instruction set, and none of the host's heap.
 * mk/capstone.mk has the linker's half. */
#include "vec.h"

#include <capstone.h>

cs_err __real_cs_open(cs_arch arch, cs_mode mode, csh *handle);
cs_err __wrap_cs_open(cs_arch arch, cs_mode mode, csh *handle);
void __wrap_qsort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));

static void *allocate(size_t size)
{
    return mem_alloc(size);
}

static void *allocate_zeroed(size_t count, size_t size)
{
    size_t total;
    return __builtin_mul_overflow(count, size, &total) ? NULL : mem_zalloc(total);
}

cs_err __wrap_cs_open(cs_arch arch, cs_mode mode, csh *handle)
{
    cs_opt_mem memory = {allocate, allocate_zeroed, mem_resize, mem_free, vsnprintf};
    cs_option(0, CS_OPT_MEM, (size_t)&memory);
    return __real_cs_open(arch, mode, handle);
}

/* Capstone 4 sorts a table at first use, and glibc's qsort calls malloc. */
void __wrap_qsort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    sort_items(items, count, size, compare);
}

static cs_err refuse(void)
{
    return CS_ERR_ARCH;
}

/* With these defined here, the linker leaves that instruction set's part of the archive alone. */
#define LEAVE_OUT(name)                                                                                      \
    cs_err name##_global_init(void) __attribute__((alias("refuse")));                                        \
    cs_err name##_option(void) __attribute__((alias("refuse")))

#ifndef __x86_64__
LEAVE_OUT(X86);
#endif
#ifndef __aarch64__
LEAVE_OUT(AArch64);
#endif
LEAVE_OUT(ARM);
LEAVE_OUT(BPF);
LEAVE_OUT(EVM);
LEAVE_OUT(M680X);
LEAVE_OUT(M68K);
LEAVE_OUT(Mips);
LEAVE_OUT(MOS65XX);
LEAVE_OUT(PPC);
LEAVE_OUT(RISCV);
LEAVE_OUT(SH);
LEAVE_OUT(Sparc);
LEAVE_OUT(SystemZ);
LEAVE_OUT(TMS320C64x);
LEAVE_OUT(TRICORE);
LEAVE_OUT(WASM);
LEAVE_OUT(XCore);
