/* Fits Capstone into a host: only this machine's instruction set, and none of the host's heap.
 * mk/products.mk has the linker's half. */
#include "vec.h"

#include <capstone.h>

cs_err __real_cs_open(cs_arch arch, cs_mode mode, csh *handle);
cs_err __wrap_cs_open(cs_arch arch, cs_mode mode, csh *handle);
void __wrap_qsort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));

/* Capstone uses some blocks without a test for NULL, so its few allocations fall back on this reserve.
 * One handle takes about 25 KB in all. Blocks from here are zeroed, and never used again. */
static _Alignas(max_align_t) char reserve[128 << 10];
static size_t reserve_used;

static void *allocate(size_t size)
{
    void *block = mem_zalloc(size);
    if (block || size > sizeof reserve - reserve_used)
        return block;
    block = reserve + reserve_used;
    reserve_used += align_up(size, _Alignof(max_align_t));
    return block;
}

static void *allocate_zeroed(size_t count, size_t size)
{
    size_t total;
    return __builtin_mul_overflow(count, size, &total) ? NULL : allocate(total);
}

static void release(void *block)
{
    if ((uintptr_t)block - (uintptr_t)reserve >= sizeof reserve)
        mem_free(block);
}

cs_err __wrap_cs_open(cs_arch arch, cs_mode mode, csh *handle)
{
    cs_opt_mem memory = {allocate, allocate_zeroed, mem_resize, release, vsnprintf};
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
LEAVE_OUT(ALPHA);
LEAVE_OUT(ARC);
LEAVE_OUT(ARM);
LEAVE_OUT(BPF);
LEAVE_OUT(EVM);
LEAVE_OUT(HPPA);
LEAVE_OUT(LoongArch);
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
LEAVE_OUT(Xtensa);
