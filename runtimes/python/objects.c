/* The order of a type's slots and of a member's fields is fixed by the C API, where extensions spell them
 * out. Only the object header before them varies: it is larger in a free-threaded build. */
#include "runtimes/python/objects.h"

enum {
    TYPE_BASIC_SIZE = 8,   /* from tp_name */
    TYPE_MEMBERS = 27 * 8, /* from tp_name */
    LARGEST_HEADER = 64,
    LARGEST_OBJECT = 1024,
    MOST_MEMBERS = 64,
    STRING_STATE = 16, /* from the length */
    KIND_MASK = 7,
    IS_COMPACT = 8,
    IS_ASCII = 16,
    LONGEST_STRING = 1 << 16,
};

struct python_member {
    uint64_t name, type, offset, flags, doc;
};

static bool text_is(struct walk *walk, uint64_t address, const char *text)
{
    char found[32];
    size_t size = strlen(text) + 1;
    return walk_read(walk, address, found, size) && memcmp(found, text, size) == 0;
}

static uint32_t basic_size(struct walk *walk, const struct python_objects *objects, uint64_t type)
{
    uint64_t size = walk_word(walk, type + objects->type_name + TYPE_BASIC_SIZE);
    return size < LARGEST_OBJECT ? size : 0;
}

/* Returns 0 if the type has no such member. */
static uint32_t member_offset(struct walk *walk, const struct python_objects *objects, uint64_t type,
                              const char *name)
{
    uint64_t members = walk_word(walk, type + objects->type_name + TYPE_MEMBERS);
    struct python_member member;
    for (size_t i = 0; i < MOST_MEMBERS &&
                       walk_read(walk, members + i * sizeof member, &member, sizeof member) && member.name;
         i++)
        if (text_is(walk, member.name, name))
            return member.offset < LARGEST_OBJECT ? member.offset : 0;
    return 0;
}

static bool read_frame_type(struct walk *walk, uint64_t type, struct python_objects *objects)
{
    objects->frame.previous = member_offset(walk, objects, type, "f_back");
    objects->frame.code = member_offset(walk, objects, type, "f_code");
    /* Where f_lasti is no member, it is still behind the flags and the pointer to the generator. */
    uint32_t flag = member_offset(walk, objects, type, "f_trace_opcodes");
    objects->frame.position =
        member_offset(walk, objects, type, "f_lasti") ?: align_up(flag + 1, 8) + sizeof(uint64_t);
    return objects->frame.previous && objects->frame.code && flag;
}

bool python_read_types(struct walk *walk, const struct python_exports *exports,
                       struct python_objects *objects)
{
    uint64_t code = exports->code_type;
    *objects = (struct python_objects){.type_name = 3 * sizeof(uint64_t)};
    while (!text_is(walk, walk_word(walk, code + objects->type_name), "code"))
        if ((objects->type_name += sizeof(uint64_t)) > LARGEST_HEADER)
            return false;
    objects->size = objects->type_name - sizeof(uint64_t);
    objects->type = objects->size - sizeof(uint64_t);

    uint32_t qualified = member_offset(walk, objects, code, "co_qualname");
    uint32_t table = member_offset(walk, objects, code, "co_linetable");
    objects->code.name = qualified ?: member_offset(walk, objects, code, "co_name");
    objects->code.is_qualified = qualified;
    objects->code.file = member_offset(walk, objects, code, "co_filename");
    objects->code.first_line = member_offset(walk, objects, code, "co_firstlineno");
    objects->code.lines = table ?: member_offset(walk, objects, code, "co_lnotab");
    objects->code.line_format = !table      ? PYTHON_LINE_STARTS
                                : qualified ? PYTHON_LINE_LOCATIONS
                                            : PYTHON_LINE_RANGES;
    objects->code.bytecode = member_offset(walk, objects, code, "co_code");
    if (!objects->code.bytecode)
        objects->code.bytecode = basic_size(walk, objects, code);
    else if (!read_frame_type(walk, exports->frame_type, objects))
        return false;

    /* The size of bytes counts their NUL, and that of a string the pointer which a compact one lacks. */
    uint32_t bytes = basic_size(walk, objects, exports->bytes_type);
    uint32_t string = basic_size(walk, objects, exports->string_type);
    objects->bytes = bytes - 1;
    objects->string.wide = string - sizeof(uint64_t);
    return bytes > objects->size && string > objects->size && objects->code.name && objects->code.file &&
           objects->code.first_line && objects->code.lines && objects->code.bytecode;
}

static bool is_ascii_of_length(struct walk *walk, uint64_t address, uint64_t length)
{
    char text[WALK_TEXT_SIZE];
    if (!length || length >= sizeof text || !walk_read(walk, address, text, length + 1))
        return false;
    for (size_t i = 0; i < length; i++)
        if (text[i] < ' ' || text[i] > '~')
            return false;
    return !text[length];
}

bool python_learn_string(struct walk *walk, struct python_objects *objects, uint64_t string)
{
    uint64_t length = walk_word(walk, string + objects->size);
    uint32_t state = walk_get(walk, uint32_t, string + objects->size + STRING_STATE), bit = 0;
    while ((state >> bit & (KIND_MASK | IS_COMPACT | IS_ASCII)) != (1 | IS_COMPACT | IS_ASCII))
        if (++bit > 24)
            return false;
    for (uint32_t at = objects->size + STRING_STATE + sizeof(uint64_t); at < objects->string.wide; at += 8)
        if (is_ascii_of_length(walk, string + at, length)) {
            objects->string.ascii = at;
            objects->string.kind_bit = bit;
            return true;
        }
    return false;
}

bool python_is_instance(struct walk *walk, const struct python_objects *objects, uint64_t object,
                        uint64_t type)
{
    uint64_t found = object && object % 8 == 0 ? walk_word(walk, object + objects->type) : 0;
    return found == type || (found && walk_word(walk, found + objects->type_name) ==
                                          walk_word(walk, type + objects->type_name));
}

bool python_find_text(struct walk *walk, const struct python_objects *objects, uint64_t string,
                      struct python_text *text)
{
    uint64_t words[STRING_STATE / 8 + 1];
    if (!walk_read(walk, string + objects->size, words, sizeof words))
        return false;
    uint32_t state = (uint32_t)words[STRING_STATE / 8] >> objects->string.kind_bit;
    uint64_t data =
        string + (state & IS_ASCII && state & IS_COMPACT ? objects->string.ascii : objects->string.wide);
    *text =
        (struct python_text){state & IS_COMPACT ? data : walk_word(walk, data), words[0], state & KIND_MASK};
    return text->length < LONGEST_STRING && (text->width == 1 || text->width == 2 || text->width == 4);
}

static size_t put_utf8(char *out, uint32_t point)
{
    /* Python keeps a byte of a path that is no UTF-8 as one of these surrogates. */
    if (point < 0x80 || (point >= 0xdc80 && point <= 0xdcff)) {
        *out = (char)point;
        return 1;
    }
    size_t size = point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i; i--, point >>= 6)
        out[i] = (char)(0x80 | (point & 0x3f));
    *out = (char)(0xf00 >> size | point);
    return size;
}

bool python_copy_text(struct walk *walk, struct python_text text, char *out)
{
    enum { LONGEST_CHARACTER = 4 };
    uint8_t characters[WALK_TEXT_SIZE * LONGEST_CHARACTER];
    size_t count = MIN(text.length, (uint64_t)WALK_TEXT_SIZE), used = 0;
    if (!walk_read(walk, text.address, characters, count * text.width))
        return false;
    for (size_t i = 0; i < count && used + LONGEST_CHARACTER < WALK_TEXT_SIZE; i++) {
        uint32_t point = 0;
        memcpy(&point, characters + i * text.width, text.width);
        used += put_utf8(out + used, point);
    }
    out[used] = '\0';
    return true;
}
