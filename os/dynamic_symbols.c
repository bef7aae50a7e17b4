/* DT_GNU_HASH and DT_HASH. */
#include "os/dynamic_symbols.h"

enum { LONGEST_CHAIN = 256, LONGEST_NAME = 256, VERSYM_HIDDEN = 0x8000 };

static uint32_t word_at(const struct dynamic_symbols *tables, uint64_t table, uint64_t index)
{
    return target_get(tables->target, uint32_t, table + index * sizeof(uint32_t));
}

static bool is_named(const struct dynamic_symbols *tables, uint32_t index, const char *name,
                     Elf64_Sym *symbol)
{
    struct target *target = tables->target;
    char found[LONGEST_NAME];
    size_t size = strlen(name) + 1;
    return target_read_all(target, tables->symbols + index * sizeof *symbol, symbol, sizeof *symbol) &&
           symbol->st_shndx != SHN_UNDEF && size <= sizeof found &&
           target_read_all(target, tables->strings + symbol->st_name, found, size) &&
           memcmp(found, name, size) == 0 &&
           !(tables->versions &&
             (target_get(target, uint16_t, tables->versions + index * sizeof(uint16_t)) & VERSYM_HIDDEN));
}

static bool find_by_gnu_hash(const struct dynamic_symbols *tables, const char *name, Elf64_Sym *symbol)
{
    struct {
        uint32_t buckets, first_symbol, filter_words, filter_shift;
    } header;
    if (!target_read_all(tables->target, tables->gnu_hash, &header, sizeof header) || !header.buckets)
        return false;
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    uint64_t buckets = tables->gnu_hash + sizeof header + header.filter_words * sizeof(uint64_t);
    uint32_t index = word_at(tables, buckets, hash % header.buckets), link = 0;
    /* The low bit of a link ends the chain. */
    for (int steps = 0; steps < LONGEST_CHAIN && index && index >= header.first_symbol && !(link & 1);
         steps++, index++) {
        link = word_at(tables, buckets, (uint64_t)header.buckets + index - header.first_symbol);
        if ((link | 1) == (hash | 1) && is_named(tables, index, name, symbol))
            return true;
    }
    return false;
}

static bool find_by_sysv_hash(const struct dynamic_symbols *tables, const char *name, Elf64_Sym *symbol)
{
    uint32_t hash = 0, buckets = word_at(tables, tables->sysv_hash, 0);
    for (const char *at = name; *at; at++) {
        hash = (hash << 4) + (uint8_t)*at;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    uint32_t index = buckets ? word_at(tables, tables->sysv_hash, 2 + hash % buckets) : 0;
    for (int steps = 0; steps < LONGEST_CHAIN && index; steps++) {
        if (is_named(tables, index, name, symbol))
            return true;
        index = word_at(tables, tables->sysv_hash, UINT64_C(2) + buckets + index);
    }
    return false;
}

bool dynamic_symbols_find(const struct dynamic_symbols *tables, const char *name, Elf64_Sym *symbol)
{
    if (!tables->symbols || !tables->strings)
        return false;
    return tables->gnu_hash ? find_by_gnu_hash(tables, name, symbol)
                            : tables->sysv_hash && find_by_sysv_hash(tables, name, symbol);
}
