/* What differs between the machines and the kernel headers that the library is built for. */
#pragma once

#include <elf.h>
#include <sys/syscall.h>

#if defined(__x86_64__)
#define HOST_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define HOST_MACHINE EM_AARCH64
#else
/* Read from our own ELF header, which the linker maps at this symbol. */
extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));
#define HOST_MACHINE (__ehdr_start.e_machine)
#endif

/* How seccomp names the machine: its ELF number, with flags for 64 bits and little-endian. */
#define HOST_AUDIT_ARCH                                                                                      \
    (HOST_MACHINE | 0x80000000U | (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? 0x40000000U : 0))

/* Calls newer than the oldest headers we build with. These numbers are the same on all machines. */
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_clone3
#define SYS_clone3 435
#endif
#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#ifndef SYS_pidfd_getfd
#define SYS_pidfd_getfd 438
#endif

/* Its number differs by machine. Headers this old come with a libc that does not make the call. */
#ifndef SYS_rseq
#define SYS_rseq SYS_futex
#endif
