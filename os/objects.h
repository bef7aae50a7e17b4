/* The loader's objects and their dynamic symbols, without dlsym: that allocates, changes dlerror's
 * answer, and before glibc 2.34 lives in a library that the host may lack. */
#pragma once

#include "basics.h"

#include <link.h>

struct object {
    const struct dl_phdr_info *info;
    const ElfW(Sym) * symbols;
    const char *strings;
    const uint32_t *gnu_hash;
    const Elf_Symndx *sysv_hash;
    const ElfW(Half) * versions;
    struct relocations {
        const ElfW(Rela) * items;
        size_t count;
    } calls, data; /* the PLT's, and the others that name a symbol */
};

/* Calls `visit` for each object in the order of loading, until it returns false. It holds the loader's
 * lock, so no object goes away meanwhile. */
void objects_each(bool (*visit)(const struct object *object, void *context), void *context);

/* The function that `object` exports under `name`, in its default version, or NULL. */
void *object_function(const struct object *object, const char *name);

/* The same for a function or a variable, with its size. Empty at address 0 if there is none. */
struct range object_symbol(const struct object *object, const char *name);

/* The loaded segment of `object` that holds `address`; empty if there is none. */
struct range object_segment_at(const struct object *object, uint64_t address);

/* The same in any object. */
struct range objects_segment_at(uint64_t address);

bool object_is_ours(const struct object *object);
