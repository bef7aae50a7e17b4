/* Well-formed statements of runtimes, for the tests of their parsers and for the toy that makes them. */
#pragma once

#include <elf.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* An object with one function, as LLVM registers it for GDB. */
struct sample_elf {
    Elf64_Ehdr header;
    Elf64_Sym symbols[2];
    char names[64];
    Elf64_Shdr sections[4];
};

static inline struct sample_elf sample_elf(const char *name, uint64_t address, uint64_t size)
{
    struct sample_elf elf = {
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64},
                   .e_type = ET_REL,
                   .e_shoff = offsetof(struct sample_elf, sections),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = 4},
        .symbols[1] = {.st_name = 1, .st_info = STT_FUNC, .st_shndx = 1, .st_size = size},
        .sections[1] = {.sh_type = SHT_NOBITS,
                        .sh_flags = SHF_EXECINSTR,
                        .sh_addr = address,
                        .sh_size = size},
        .sections[2] = {.sh_type = SHT_SYMTAB,
                        .sh_offset = offsetof(struct sample_elf, symbols),
                        .sh_size = sizeof elf.symbols,
                        .sh_link = 3},
        .sections[3] = {.sh_type = SHT_STRTAB,
                        .sh_offset = offsetof(struct sample_elf, names),
                        .sh_size = sizeof elf.names},
    };
    snprintf(elf.names + 1, sizeof elf.names - 1, "%s", name);
    return elf;
}

/* An .eh_frame for x86-64 with one function, whose address is absolute. */
struct __attribute__((packed)) sample_frames {
    uint8_t common[24];
    uint32_t length, back;
    uint64_t start, size;
    uint8_t augmentation_size, cfi[7];
    uint32_t end;
};

static inline struct sample_frames sample_frames(uint64_t start, uint64_t size)
{
    return (struct sample_frames){
        .common = {20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0, 0x0c, 7, 8, 0x90, 1},
        .length = 28,
        .back = 28,
        .start = start,
        .size = size,
        .cfi = {0x41, 0x0e, 16}, /* after one byte, the frame has 16 */
    };
}
