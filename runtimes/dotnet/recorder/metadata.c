/* The physical layout of metadata: ECMA-335, partition II, sections 22 and 24. */
#include "runtimes/dotnet/recorder/metadata.h"

enum { WIDE_STRINGS = 1, WIDE_GUIDS = 2, WIDE_BLOBS = 4, EXTRA_DATA = 0x40, DEEPEST_NESTING = 16 };
enum { TYPE_NAME = 1, TYPE_NAMESPACE = 2, TYPE_METHOD_LIST = 5, METHOD_NAME = 3, NESTED = 0, ENCLOSING = 1 };
enum { MEMBER_NAME = 1, SPECIFIED_METHOD = 0 };

/* A column is an index into the table of its number, or one of these. */
enum column {
    U16 = TABLE_LIMIT,
    U32,
    STRING,
    GUID,
    BLOB,
    TYPE_DEF_OR_REF,
    HAS_CONSTANT,
    HAS_ATTRIBUTE,
    HAS_MARSHAL,
    HAS_SECURITY,
    MEMBER_PARENT,
    HAS_SEMANTICS,
    METHOD_DEF_OR_REF,
    MEMBER_FORWARDED,
    IMPLEMENTATION,
    ATTRIBUTE_TYPE,
    RESOLUTION_SCOPE,
    TYPE_OR_METHOD_DEF,
};

#define T(table) (UINT64_C(1) << (table))

/* Coded indexes: the bits of the tag, and the tables that it chooses from. */
static const struct {
    unsigned tag_bits;
    uint64_t tables;
} coded[] = {
    [TYPE_DEF_OR_REF] = {2, T(0x02) | T(0x01) | T(0x1b)},
    [HAS_CONSTANT] = {2, T(0x04) | T(0x08) | T(0x17)},
    [HAS_ATTRIBUTE] = {5, T(0x00) | T(0x01) | T(0x02) | T(0x04) | T(0x06) | T(0x08) | T(0x09) | T(0x0a) |
                              T(0x0e) | T(0x11) | T(0x14) | T(0x17) | T(0x1a) | T(0x1b) | T(0x20) | T(0x23) |
                              T(0x26) | T(0x27) | T(0x28) | T(0x2a) | T(0x2b) | T(0x2c)},
    [HAS_MARSHAL] = {1, T(0x04) | T(0x08)},
    [HAS_SECURITY] = {2, T(0x02) | T(0x06) | T(0x20)},
    [MEMBER_PARENT] = {3, T(0x02) | T(0x01) | T(0x1a) | T(0x06) | T(0x1b)},
    [HAS_SEMANTICS] = {1, T(0x14) | T(0x17)},
    [METHOD_DEF_OR_REF] = {1, T(0x06) | T(0x0a)},
    [MEMBER_FORWARDED] = {1, T(0x04) | T(0x06)},
    [IMPLEMENTATION] = {2, T(0x26) | T(0x23) | T(0x27)},
    [ATTRIBUTE_TYPE] = {3, T(0x06) | T(0x0a)},
    [TYPE_OR_METHOD_DEF] = {1, T(0x02) | T(0x06)},
    [RESOLUTION_SCOPE] = {2, T(0x00) | T(0x1a) | T(0x23) | T(0x01)},
};

/* The tables up to the last that we read, in an assembly and in a PDB. Those that are left out here occur
 * only in metadata that is being edited. */
static const uint8_t schema[TABLE_LIMIT][10] = {
    [0x00] = {U16, STRING, GUID, GUID, GUID},                       /* Module */
    [0x01] = {RESOLUTION_SCOPE, STRING, STRING},                    /* TypeRef */
    [0x02] = {U32, STRING, STRING, TYPE_DEF_OR_REF, 0x04, 0x06},    /* TypeDef */
    [0x04] = {U16, STRING, BLOB},                                   /* Field */
    [0x06] = {U32, U16, U16, STRING, BLOB, 0x08},                   /* MethodDef */
    [0x08] = {U16, U16, STRING},                                    /* Param */
    [0x09] = {0x02, TYPE_DEF_OR_REF},                               /* InterfaceImpl */
    [0x0a] = {MEMBER_PARENT, STRING, BLOB},                         /* MemberRef */
    [0x0b] = {U16, HAS_CONSTANT, BLOB},                             /* Constant */
    [0x0c] = {HAS_ATTRIBUTE, ATTRIBUTE_TYPE, BLOB},                 /* CustomAttribute */
    [0x0d] = {HAS_MARSHAL, BLOB},                                   /* FieldMarshal */
    [0x0e] = {U16, HAS_SECURITY, BLOB},                             /* DeclSecurity */
    [0x0f] = {U16, U32, 0x02},                                      /* ClassLayout */
    [0x10] = {U32, 0x04},                                           /* FieldLayout */
    [0x11] = {BLOB},                                                /* StandAloneSig */
    [0x12] = {0x02, 0x14},                                          /* EventMap */
    [0x14] = {U16, STRING, TYPE_DEF_OR_REF},                        /* Event */
    [0x15] = {0x02, 0x17},                                          /* PropertyMap */
    [0x17] = {U16, STRING, BLOB},                                   /* Property */
    [0x18] = {U16, 0x06, HAS_SEMANTICS},                            /* MethodSemantics */
    [0x19] = {0x02, METHOD_DEF_OR_REF, METHOD_DEF_OR_REF},          /* MethodImpl */
    [0x1a] = {STRING},                                              /* ModuleRef */
    [0x1b] = {BLOB},                                                /* TypeSpec */
    [0x1c] = {U16, MEMBER_FORWARDED, STRING, 0x1a},                 /* ImplMap */
    [0x1d] = {U32, 0x04},                                           /* FieldRVA */
    [0x20] = {U32, U16, U16, U16, U16, U32, BLOB, STRING, STRING},  /* Assembly */
    [0x23] = {U16, U16, U16, U16, U32, BLOB, STRING, STRING, BLOB}, /* AssemblyRef */
    [0x26] = {U32, STRING, BLOB},                                   /* File */
    [0x27] = {U32, U32, STRING, STRING, IMPLEMENTATION},            /* ExportedType */
    [0x28] = {U32, U32, STRING, IMPLEMENTATION},                    /* ManifestResource */
    [0x29] = {0x02, 0x02},                                          /* NestedClass */
    [0x2a] = {U16, U16, TYPE_OR_METHOD_DEF, STRING},                /* GenericParam */
    [0x2b] = {METHOD_DEF_OR_REF, BLOB},                             /* MethodSpec */
    [0x30] = {BLOB, GUID, BLOB, GUID},                              /* Document */
    [0x31] = {0x30, BLOB},                                          /* MethodDebugInformation */
};

static unsigned column_size(const struct metadata *metadata, unsigned column)
{
    if (column < TABLE_LIMIT)
        return metadata->rows[column] > UINT16_MAX ? 4 : 2;
    if (column == U16 || column == U32)
        return column == U32 ? 4 : 2;
    if (column <= BLOB)
        return metadata->wide_heaps & (column == STRING ? WIDE_STRINGS
                                       : column == GUID ? WIDE_GUIDS
                                                        : WIDE_BLOBS)
                   ? 4
                   : 2;
    for (uint64_t left = coded[column].tables; left; left &= left - 1)
        if (metadata->rows[__builtin_ctzll(left)] >> (16 - coded[column].tag_bits))
            return 4;
    return 2;
}

struct stream_header {
    uint32_t offset, size;
    const char *name;
};

/* Moves to the first stream's header, and returns how many there are. */
static unsigned skip_root(struct cursor *root)
{
    const uint8_t *front = cursor_take(root, 12); /* the signature, a version and a reserved word */
    if (!front || memcmp(front, METADATA_SIGNATURE, 4) != 0)
        return 0;
    uint64_t version_size = cursor_get(root, uint32_t);
    cursor_take(root, version_size + sizeof(uint16_t));
    return cursor_get(root, uint16_t);
}

static bool take_stream_header(struct cursor *root, struct stream_header *stream)
{
    stream->offset = cursor_get(root, uint32_t);
    stream->size = cursor_get(root, uint32_t);
    stream->name = (const char *)root->at;
    return stream->name && cursor_take(root, align_up(strnlen(stream->name, root->left) + 1, 4)) &&
           stream->name[0] == '#';
}

size_t metadata_size(struct cursor front)
{
    size_t size = 0;
    for (unsigned left = skip_root(&front); left; left--) {
        struct stream_header stream;
        if (!take_stream_header(&front, &stream))
            return 0;
        size = MAX(size, (size_t)stream.offset + stream.size);
    }
    return size;
}

static bool read_tables(struct metadata *metadata, struct cursor stream)
{
    cursor_take(&stream, 6); /* a reserved word and a version */
    metadata->wide_heaps = (uint8_t)cursor_get(&stream, uint16_t);
    uint64_t present = cursor_get(&stream, uint64_t);
    cursor_take(&stream, sizeof(uint64_t)); /* which are sorted */
    for (uint64_t left = present; left; left &= left - 1)
        metadata->rows[__builtin_ctzll(left)] = cursor_get(&stream, uint32_t);
    cursor_take(&stream, metadata->wide_heaps & EXTRA_DATA ? sizeof(uint32_t) : 0);
    for (unsigned table = 0; table < TABLE_LIMIT && (schema[table][0] || !metadata->rows[table]); table++) {
        for (const uint8_t *column = schema[table]; *column; column++)
            metadata->row_sizes[table] += column_size(metadata, *column);
        uint64_t size = (uint64_t)metadata->row_sizes[table] * metadata->rows[table];
        metadata->tables[table] = cursor_slice(stream, 0, size);
        cursor_take(&stream, size);
    }
    return !stream.failed;
}

bool metadata_read(struct metadata *metadata, struct cursor bytes)
{
    *metadata = (struct metadata){0};
    struct cursor root = bytes, tables = {0};
    struct stream_header stream;
    for (unsigned left = skip_root(&root); left && take_stream_header(&root, &stream); left--) {
        struct cursor contents = cursor_slice(bytes, stream.offset, stream.size);
        if (!strcmp(stream.name, "#~"))
            tables = contents;
        else if (!strcmp(stream.name, "#Strings"))
            metadata->strings = contents;
        else if (!strcmp(stream.name, "#Blob"))
            metadata->blobs = contents;
        else if (!strcmp(stream.name, "#Pdb"))
            metadata->pdb = contents;
    }
    return read_tables(metadata, tables);
}

uint32_t metadata_cell(const struct metadata *metadata, enum metadata_table table, uint32_t row,
                       unsigned column)
{
    uint64_t offset = (uint64_t)(row - 1) * metadata->row_sizes[table];
    for (unsigned i = 0; i < column; i++)
        offset += column_size(metadata, schema[table][i]);
    struct cursor cell =
        cursor_slice(metadata->tables[table], offset, column_size(metadata, schema[table][column]));
    return cell.left == sizeof(uint32_t) ? cursor_get(&cell, uint32_t) : cursor_get(&cell, uint16_t);
}

uint32_t metadata_take_number(struct cursor *cursor, unsigned *bits)
{
    uint32_t number = cursor_get(cursor, uint8_t);
    unsigned more = number < 0x80 ? 0 : number < 0xc0 ? 1 : 3, room = more == 0 ? 7 : more == 1 ? 14 : 29;
    while (more--)
        number = number << 8 | cursor_get(cursor, uint8_t);
    if (bits)
        *bits = room;
    return number & ((UINT32_C(1) << room) - 1);
}

struct cursor metadata_blob(const struct metadata *metadata, uint32_t index)
{
    struct cursor heap = metadata->blobs;
    cursor_take(&heap, index);
    uint32_t size = metadata_take_number(&heap, NULL);
    return cursor_slice(heap, 0, size);
}

/* The last row whose cell is at most `value`, in a column that rises. */
static uint32_t search(const struct metadata *metadata, enum metadata_table table, unsigned column,
                       uint32_t value)
{
    uint32_t low = 0, high = metadata->tables[table].left ? metadata->rows[table] : 0;
    while (low < high) {
        uint32_t middle = high - (high - low) / 2;
        if (metadata_cell(metadata, table, middle, column) <= value)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

uint32_t metadata_method_owner(const struct metadata *metadata, uint32_t method)
{
    bool exists = method && method <= metadata->rows[TABLE_METHOD_DEF];
    return exists ? search(metadata, TABLE_TYPE_DEF, TYPE_METHOD_LIST, method) : 0;
}

static const char *string_at(const struct metadata *metadata, uint32_t index)
{
    struct cursor heap = metadata->strings;
    cursor_take(&heap, index);
    return heap.at && memchr(heap.at, '\0', heap.left) ? (const char *)heap.at : NULL;
}

/* Appends a string that is not empty, up to one of `stops`, and then `tail`. */
static bool put_string(const struct metadata *metadata, uint32_t index, const char *stops, const char *tail,
                       struct bytes *out)
{
    const char *text = string_at(metadata, index);
    return text && (!*text || !bytes_printf(out, "%.*s%s", (int)strcspn(text, stops), text, tail));
}

bool metadata_method_name(const struct metadata *metadata, uint32_t method, struct bytes *out)
{
    uint32_t types[DEEPEST_NESTING], depth = 0;
    for (uint32_t type = metadata_method_owner(metadata, method); type && depth < DEEPEST_NESTING;) {
        types[depth++] = type;
        uint32_t row = search(metadata, TABLE_NESTED_CLASS, NESTED, type);
        bool is_nested = metadata_cell(metadata, TABLE_NESTED_CLASS, row, NESTED) == type;
        type = is_nested ? metadata_cell(metadata, TABLE_NESTED_CLASS, row, ENCLOSING) : 0;
    }
    bool whole = depth > 0;
    while (whole && depth--)
        whole = put_string(metadata, metadata_cell(metadata, TABLE_TYPE_DEF, types[depth], TYPE_NAMESPACE),
                           "", ".", out) &&
                put_string(metadata, metadata_cell(metadata, TABLE_TYPE_DEF, types[depth], TYPE_NAME), "`",
                           ".", out);
    return whole &&
           put_string(metadata, metadata_cell(metadata, TABLE_METHOD_DEF, method, METHOD_NAME), "", "",
                      out) &&
           out->count;
}

const char *metadata_called_name(const struct metadata *metadata, unsigned table, uint32_t row)
{
    if (table == TABLE_METHOD_SPEC) {
        uint32_t generic = metadata_cell(metadata, TABLE_METHOD_SPEC, row, SPECIFIED_METHOD);
        table = generic & 1 ? TABLE_MEMBER_REF : TABLE_METHOD_DEF;
        row = generic >> 1;
    }
    if (table != TABLE_METHOD_DEF && table != TABLE_MEMBER_REF)
        return NULL;
    uint32_t name =
        metadata_cell(metadata, table, row, table == TABLE_METHOD_DEF ? METHOD_NAME : MEMBER_NAME);
    return name ? string_at(metadata, name) : NULL;
}
