/* Looks for the bytes of a call instruction anywhere in the body: an operand that looks like one does no
 * harm. ECMA-335, partition II, section 25.4, has the body's header. */
#include "runtimes/dotnet/recorder/calls.h"

enum { OP_CALL = 0x28, OP_CALLI = 0x29, OP_CALLVIRT = 0x6f, OP_NEWOBJ = 0x73 };
enum { FORMAT_MASK = 3, TINY_FORMAT = 2, FAT_FORMAT = 3, FAT_HEADER_SIZE = 12, FAT_SIZE_OFFSET = 4 };
enum { METHOD_RVA = 0, TOKEN_TABLE_SHIFT = 24, LONGEST_BODY = 16 << 10 };

/* An explicit implementation of an interface's method has the interface in its name. */
static const char *last_part(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

static struct range find_body(struct target *target, struct dotnet_method method)
{
    uint32_t offset = metadata_cell(&method.assembly->metadata, TABLE_METHOD_DEF, method.row, METHOD_RVA);
    uint64_t header = method.assembly->origin + offset;
    uint8_t first = method.assembly->origin && offset ? target_get(target, uint8_t, header) : 0;
    if ((first & FORMAT_MASK) == TINY_FORMAT)
        return (struct range){header + 1, header + 1 + (first >> 2)};
    uint32_t size =
        (first & FORMAT_MASK) == FAT_FORMAT ? target_get(target, uint32_t, header + FAT_SIZE_OFFSET) : 0;
    return (struct range){header + FAT_HEADER_SIZE, header + FAT_HEADER_SIZE + size};
}

static void add_site(struct call_sites *sites, uint32_t il_offset)
{
    sites->is_known &= sites->count < MOST_CALL_SITES;
    if (sites->is_known)
        sites->il_offsets[sites->count++] = il_offset;
}

struct call_sites dotnet_find_calls(struct target *target, struct dotnet_method method, const char *callee)
{
    struct range body = method.assembly ? find_body(target, method) : (struct range){0};
    uint8_t il[LONGEST_BODY];
    size_t size = range_size(body);
    struct call_sites named = {.is_known = size && size <= sizeof il &&
                                           target_read_all(target, body.start, il, size)};
    struct call_sites indirect = named;
    for (size_t at = 0; named.is_known && at + sizeof(uint32_t) < size; at++) {
        uint32_t token;
        memcpy(&token, il + at + 1, sizeof token);
        unsigned table = token >> TOKEN_TABLE_SHIFT;
        const char *name =
            il[at] == OP_CALL || il[at] == OP_CALLVIRT || il[at] == OP_NEWOBJ
                ? metadata_called_name(&method.assembly->metadata, table, token % (1 << TOKEN_TABLE_SHIFT))
                : NULL;
        if (name && !strcmp(last_part(name), last_part(callee)))
            add_site(&named, at);
        else if (name ? !strcmp(name, "Invoke") : il[at] == OP_CALLI && table == TABLE_STAND_ALONE_SIG)
            add_site(&indirect, at);
    }
    return named.count ? named : indirect;
}
