/* Most of what a path is tried on is no record at all, so each step has a check that garbage fails. */
#include "capture/learned/path.h"

enum { SIZE_MASK = (1 << 24) - 1 }; /* runtimes keep flags above a size */

static size_t read_held(const struct held_memory *memory, uint64_t address, void *out, size_t size)
{
    struct range held = code_range(memory->held);
    if (!range_holds(held, address) || size > held.end - address)
        return held_may_read(memory, address) ? target_read(memory->target, address, out, size) : 0;
    memcpy(out, memory->held.bytes + (address - held.start), size);
    return size;
}

uint64_t held_number(const struct held_memory *memory, uint64_t address, size_t width)
{
    uint64_t number = 0;
    return read_held(memory, address, &number, width) == width ? number : 0;
}

uint64_t chain_walk(const struct held_memory *memory, const struct text_chain *chain, int count,
                    uint64_t address)
{
    for (int i = 0; i < count && may_be_pointer(address); i++)
        address = held_number(memory, address + chain->loads[i], sizeof address);
    return may_be_pointer(address) ? address : 0;
}

/* A short text with zeros behind it looks like a low address, so only a high one counts. */
static uint64_t pointer_at(const struct held_memory *memory, uint64_t address)
{
    uint64_t value = held_number(memory, address, sizeof value);
    return value >> 32 && read_held(memory, value, &(char){0}, 1) ? value : 0;
}

/* Printable ASCII, and whole UTF-8 sequences. */
static bool is_text(const char *text, size_t size)
{
    int owed = 0;
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = text[i];
        if (byte < ' ' || byte == 0x7f || byte > 0xf4 || ((byte & 0xc0) == 0x80) != (owed > 0))
            return false;
        owed = owed ? owed - 1 : byte < 0x80 ? 0 : byte < 0xe0 ? 1 : byte < 0xf0 ? 2 : 3;
    }
    return size && !owed && text[0] != ' ' && text[size - 1] != ' ';
}

static bool read_text(const struct held_memory *memory, uint64_t address, size_t size, char *out)
{
    out[size] = '\0';
    return read_held(memory, address, out, size) == size && is_text(out, size);
}

bool chain_text(const struct held_memory *memory, const struct text_chain *chain, uint64_t address,
                char out[static LEARNED_TEXT_LIMIT + 1])
{
    uint64_t object = chain_walk(memory, chain, chain->load_count, address), text = object + chain->text_at;
    if (!object)
        return false;
    size_t size;
    if (chain->form == TEXT_TERMINATED) {
        size_t got = read_held(memory, text, out, LEARNED_TEXT_LIMIT + 1);
        size = strnlen(out, got);
        return size < got && is_text(out, size) && !(size < sizeof text && pointer_at(memory, text));
    }
    int last = chain->load_count - 1;
    uint64_t counted =
        chain->form == TEXT_SLICE ? chain_walk(memory, chain, last, address) + chain->loads[last] : object;
    size = held_number(memory, counted + chain->length_at, chain->length_width) >> chain->length_shift;
    if (!size || size > LEARNED_TEXT_LIMIT)
        return false;
    /* Strings that keep their letters inline keep a pointer in the same place when they do not. A short text
     * over the remains of a pointer may read both ways, and then we cannot tell. */
    uint64_t outside = chain->form == TEXT_COUNTED ? pointer_at(memory, text) : 0;
    char other[LEARNED_TEXT_LIMIT + 1];
    if (read_text(memory, text, size, out))
        return !outside || !read_text(memory, outside, size, other);
    return outside && read_text(memory, outside, size, out);
}

uint64_t path_extent(const struct held_memory *memory, const struct name_path *path, uint64_t record,
                     uint64_t start)
{
    uint64_t field = (path->extent == EXTENT_HEADER_SIZE ? start : record) + path->extent_at;
    size_t width = path->extent == EXTENT_END && path->anchor == ANCHOR_POINTER ? 8 : 4;
    uint64_t value = held_number(memory, field, width);
    uint64_t size = path->extent == EXTENT_END ? value - held_number(memory, record, width) + path->delta
                                               : value >> path->extent_shift & SIZE_MASK;
    return size <= LARGEST_EXTENT ? size : 0;
}
