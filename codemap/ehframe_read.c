/* Ranges and rules from .eh_frame, as the Linux Standard Base describes it. */
#include "cursor.h"
#include "registered_code.h"

#include <elf.h>

/* An entry is read up to here: a longer one gives its range and no rules. */
enum { LONGEST_ENTRY = 1024, MOST_ENTRIES = 1 << 20 };
enum { POINTER_FORMAT = 0x0f, POINTER_RELATIVE = 0x10 };

/* The state at a function's entry and the factors that a claim's rules assume. */
static const struct convention {
    unsigned machine;
    uint8_t code_factor, data_factor, return_column; /* as they are encoded */
    uint8_t entry_size, entry[5];
} conventions[] = {
    {EM_X86_64, 1, 0x78, 16, 5, {0x0c, 7, 8, 0x90, 1}},
    {EM_AARCH64, 4, 0x78, 30, 3, {0x0c, 31, 0}},
};

struct entry {
    uint64_t address, size; /* of what follows the length */
    struct cursor body;
    uint8_t bytes[LONGEST_ENTRY];
};

struct common {
    uint64_t address;
    uint8_t encoding;
    bool augmented, conventional;
};

/* Also steps over a signed one. */
static uint64_t take_leb(struct cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0, byte = 0x80; byte & 0x80; shift += 7) {
        byte = cursor_get(cursor, uint8_t);
        value |= shift < 64 ? (uint64_t)(byte & 0x7f) << shift : 0;
    }
    return value;
}

static uint64_t take_value(struct cursor *cursor, uint8_t encoding)
{
    switch (encoding & POINTER_FORMAT) {
    case 0x00:
    case 0x04:
    case 0x0c:
        return cursor_get(cursor, uint64_t);
    case 0x03:
        return cursor_get(cursor, uint32_t);
    case 0x0b:
        return cursor_get(cursor, int32_t);
    default:
        *cursor = (struct cursor){.failed = true};
        return 0;
    }
}

/* Returns false at the end of the section, or if the entry cannot be read. */
static bool read_entry(struct eh_frame_reader reader, uint64_t address, struct entry *entry)
{
    entry->body =
        (struct cursor){.at = entry->bytes, .left = reader.read(address, entry->bytes, LONGEST_ENTRY)};
    entry->size = cursor_get(&entry->body, uint32_t);
    entry->address = address + sizeof(uint32_t);
    entry->body = cursor_slice(entry->body, 0, MIN(entry->size, LONGEST_ENTRY - sizeof(uint32_t)));
    return entry->size && entry->size != UINT32_MAX && !entry->body.failed;
}

static bool is_conventional(unsigned machine, const uint8_t *factors, struct cursor rules)
{
    while (rules.left && !rules.at[rules.left - 1] && rules.left > 3)
        rules.left--;
    for (const struct convention *known = conventions; known < conventions + COUNT_OF(conventions); known++)
        if (known->machine == machine && memcmp(factors, &known->code_factor, 3) == 0)
            return rules.left == known->entry_size && memcmp(rules.at, known->entry, rules.left) == 0;
    return false;
}

/* Returns false at a letter that we do not know, since what follows it cannot be found. */
static bool take_augmentation(struct cursor *body, const char *letters, struct common *common)
{
    uint64_t size = take_leb(body);
    struct cursor data = cursor_slice(*body, 0, size);
    cursor_take(body, size);
    for (; *letters; letters++) {
        uint8_t encoding = strchr("RLP", *letters) ? cursor_get(&data, uint8_t) : 0;
        if (*letters == 'R')
            common->encoding = encoding;
        else if (*letters == 'P')
            take_value(&data, encoding);
        else if (!strchr("LSBG", *letters))
            return false;
    }
    return !data.failed;
}

static bool read_common(struct eh_frame_reader reader, uint64_t address, struct common *common)
{
    struct entry entry;
    struct cursor *body = &entry.body;
    if (!read_entry(reader, address, &entry) || cursor_get(body, uint32_t) != 0)
        return false;
    uint8_t version = cursor_get(body, uint8_t);
    const char *letters = (const char *)body->at;
    if ((version != 1 && version != 3) || !cursor_take(body, strnlen(letters, body->left) + 1))
        return false;
    *common = (struct common){.address = address, .augmented = letters[0] == 'z'};
    const uint8_t *factors = body->at;
    take_leb(body);
    take_leb(body);
    cursor_take(body, 1);
    if ((common->augmented ? !take_augmentation(body, letters + 1, common) : letters[0] != '\0') ||
        body->failed)
        return false;
    common->conventional = is_conventional(reader.machine, factors, *body);
    return (common->encoding & ~(POINTER_FORMAT | POINTER_RELATIVE)) == 0;
}

/* The size of the rules without their padding, or -1 if they are malformed or hold an address or an
 * expression. */
static long portable_size(struct cursor rules)
{
    /* By operation: the bytes of its operand, or as 'a' and 'b', one or two LEB128 numbers. */
    static const char operands[] = "0-124baaab00baa--bba";
    size_t total = rules.left, used = 0;
    while (rules.left) {
        uint8_t operation = cursor_get(&rules, uint8_t);
        char kind = operation >= 0x40                 ? (operation >> 6 == 2 ? 'a' : '0')
                    : operation < sizeof operands - 1 ? operands[operation]
                    : operation == 0x2d               ? '0' /* AArch64's signed return address */
                    : operation == 0x2e               ? 'a' /* the size of pushed arguments */
                                                      : '-';
        if (kind == '-')
            return -1;
        cursor_take(&rules, kind < 'a' ? kind - '0' : 0);
        for (; kind >= 'a'; kind--)
            take_leb(&rules);
        used = operation ? total - rules.left : used;
    }
    return rules.failed ? -1 : (long)used;
}

static void take_function(struct entry *entry, const struct common *common, struct symbol_sink sink)
{
    struct cursor *body = &entry->body;
    uint64_t start = take_value(body, common->encoding), size = take_value(body, common->encoding);
    /* A linker leaves 0 for a function that it dropped. */
    if (start && common->encoding & POINTER_RELATIVE)
        start += entry->address + sizeof(uint32_t);
    if (body->failed || !start || start + size <= start)
        return;
    struct reported_symbol claim = {.range = {start, start + size}};
    cursor_take(body, common->augmented ? take_leb(body) : 0);
    bool whole = entry->size <= LONGEST_ENTRY - sizeof(uint32_t);
    long rules_size = whole && common->conventional ? portable_size(*body) : -1;
    if (rules_size >= 0) {
        /* A function that never moves its stack pointer has no rules but the entry's: say so with a no-op. */
        claim.rules = rules_size ? body->at : (const uint8_t *)"";
        claim.rules_size = MAX(rules_size, 1);
    }
    sink.take(sink.context, &claim);
}

int eh_frame_parse(struct eh_frame_reader reader, uint64_t address, struct symbol_sink sink)
{
    struct common common = {0};
    struct entry entry;
    for (int count = 0; count < MOST_ENTRIES && read_entry(reader, address, &entry); count++) {
        address = entry.address + entry.size;
        uint32_t back = cursor_get(&entry.body, uint32_t);
        if (!back)
            continue;
        if ((!common.address || common.address != entry.address - back) &&
            !read_common(reader, entry.address - back, &common))
            return -ENOEXEC;
        take_function(&entry, &common, sink);
    }
    return 0;
}
