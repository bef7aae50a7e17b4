/* Ranges and CFI from .eh_frame, as the Linux Standard Base describes it. */
#include "cursor.h"
#include "dwarf_constants.h"
#include "ehframe.h"
#include "registered_code.h"

/* An entry is read up to here: a longer one gives its range and no CFI. */
enum { LONGEST_ENTRY = 1024, MOST_ENTRIES = 1 << 20 };

struct eh_entry {
    uint64_t address, size; /* of what follows the length */
    struct cursor body;
    uint8_t bytes[LONGEST_ENTRY];
};

struct eh_cie {
    uint64_t address;
    uint8_t encoding;
    bool augmented, conventional;
};

static uint64_t take_value(struct cursor *cursor, uint8_t encoding)
{
    switch (encoding & EH_PE_FORMAT_MASK) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_get(cursor, uint64_t);
    case DW_EH_PE_udata4:
        return cursor_get(cursor, uint32_t);
    case DW_EH_PE_sdata4:
        return cursor_get(cursor, int32_t);
    default:
        *cursor = (struct cursor){.failed = true};
        return 0;
    }
}

/* Returns false at the end of the section, or if the entry cannot be read. */
static bool read_entry(struct eh_frame_reader reader, uint64_t address, struct eh_entry *entry)
{
    entry->body =
        (struct cursor){.at = entry->bytes, .left = reader.read(address, entry->bytes, LONGEST_ENTRY)};
    entry->size = cursor_get(&entry->body, uint32_t);
    entry->address = address + sizeof(uint32_t);
    entry->body = cursor_slice(entry->body, 0, MIN(entry->size, LONGEST_ENTRY - sizeof(uint32_t)));
    return entry->size && entry->size != UINT32_MAX && !entry->body.failed;
}

static bool is_conventional(unsigned machine, const uint8_t *factors, struct cursor cfi)
{
    while (cfi.left && !cfi.at[cfi.left - 1] && cfi.left > 3)
        cfi.left--;
    const struct ehframe_abi *abi = ehframe_abi(machine);
    return abi && memcmp(factors, &abi->code_factor, 3) == 0 && cfi.left == abi->entry_size &&
           memcmp(cfi.at, abi->entry, cfi.left) == 0;
}

/* Returns false at a letter that we do not know, since what follows it cannot be found. */
static bool take_augmentation(struct cursor *body, const char *letters, struct eh_cie *cie)
{
    uint64_t size = cursor_take_leb(body);
    struct cursor data = cursor_slice(*body, 0, size);
    cursor_take(body, size);
    for (; *letters; letters++) {
        uint8_t encoding = strchr("RLP", *letters) ? cursor_get(&data, uint8_t) : 0;
        if (*letters == 'R')
            cie->encoding = encoding;
        else if (*letters == 'P')
            take_value(&data, encoding);
        else if (!strchr("LSBG", *letters))
            return false;
    }
    return !data.failed;
}

static bool read_cie(struct eh_frame_reader reader, uint64_t address, struct eh_cie *cie)
{
    struct eh_entry entry;
    struct cursor *body = &entry.body;
    if (!read_entry(reader, address, &entry) || cursor_get(body, uint32_t) != 0)
        return false;
    uint8_t version = cursor_get(body, uint8_t);
    const char *letters = (const char *)body->at;
    if ((version != 1 && version != 3) || !cursor_take(body, strnlen(letters, body->left) + 1))
        return false;
    *cie = (struct eh_cie){.address = address, .augmented = letters[0] == 'z'};
    const uint8_t *factors = body->at;
    cursor_take_leb(body);
    cursor_take_leb(body);
    cursor_take(body, 1);
    if ((cie->augmented ? !take_augmentation(body, letters + 1, cie) : letters[0] != '\0') || body->failed)
        return false;
    cie->conventional = is_conventional(reader.machine, factors, *body);
    return (cie->encoding & ~(EH_PE_FORMAT_MASK | DW_EH_PE_pcrel)) == 0;
}

/* Returns false for an operation that is unknown, or holds an address or an expression. */
static bool skip_operands(struct cursor *cfi, uint8_t operation)
{
    switch (operation & CFA_OPCODE_MASK ?: operation) {
    case DW_CFA_nop:
    case DW_CFA_advance_loc:
    case DW_CFA_restore:
    case DW_CFA_remember_state:
    case DW_CFA_restore_state:
    case DW_CFA_AARCH64_negate_ra_state:
        return true;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        return cursor_take(cfi, 1 << (operation - DW_CFA_advance_loc1));
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
    case DW_CFA_register:
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
        cursor_take_leb(cfi);
        __attribute__((fallthrough));
    case DW_CFA_offset:
    case DW_CFA_restore_extended:
    case DW_CFA_undefined:
    case DW_CFA_same_value:
    case DW_CFA_def_cfa_register:
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
    case DW_CFA_GNU_args_size:
        cursor_take_leb(cfi);
        return true;
    default:
        return false;
    }
}

/* The size of the operations without their padding, or -1 if they are malformed or hold only where they are.
 */
static long portable_size(struct cursor cfi)
{
    size_t total = cfi.left, used = 0;
    while (cfi.left) {
        uint8_t operation = cursor_get(&cfi, uint8_t);
        if (!skip_operands(&cfi, operation))
            return -1;
        used = operation == DW_CFA_nop ? used : total - cfi.left;
    }
    return cfi.failed ? -1 : (long)used;
}

static void take_function(struct eh_entry *entry, const struct eh_cie *cie, struct symbol_sink sink)
{
    struct cursor *body = &entry->body;
    uint64_t start = take_value(body, cie->encoding), size = take_value(body, cie->encoding);
    /* A linker leaves 0 for a function that it dropped. */
    if (start && cie->encoding & DW_EH_PE_pcrel)
        start += entry->address + sizeof(uint32_t);
    if (body->failed || !start || start + size <= start)
        return;
    struct reported_symbol symbol = {.range = {start, start + size}};
    cursor_take(body, cie->augmented ? cursor_take_leb(body) : 0);
    bool whole = entry->size <= LONGEST_ENTRY - sizeof(uint32_t);
    long cfi_size = whole && cie->conventional ? portable_size(*body) : -1;
    if (cfi_size >= 0) {
        static const uint8_t nop = DW_CFA_nop;
        /* A function that never moves its stack pointer has no CFI but the entry's: say so with a no-op. */
        symbol.rules = cfi_size ? body->at : &nop;
        symbol.rules_size = MAX(cfi_size, 1);
    }
    sink.take(sink.context, &symbol);
}

int eh_frame_parse(struct eh_frame_reader reader, uint64_t address, struct symbol_sink sink)
{
    struct eh_cie cie = {0};
    struct eh_entry entry;
    for (int count = 0; count < MOST_ENTRIES && read_entry(reader, address, &entry); count++) {
        address = entry.address + entry.size;
        uint32_t back = cursor_get(&entry.body, uint32_t);
        if (!back)
            continue;
        if ((!cie.address || cie.address != entry.address - back) &&
            !read_cie(reader, entry.address - back, &cie))
            return -ENOEXEC;
        take_function(&entry, &cie, sink);
    }
    return 0;
}
