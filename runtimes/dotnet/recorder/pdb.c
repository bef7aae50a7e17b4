/* The Document and MethodDebugInformation tables of the Portable PDB format, version 1.0. */
#include "runtimes/dotnet/recorder/pdb.h"

enum { DOCUMENT_NAME = 0, METHOD_DOCUMENT = 0, METHOD_SEQUENCE_POINTS = 1, LONGEST_PATH = 4096 };

bool pdb_file(const struct metadata *pdb, uint32_t method, struct bytes *out)
{
    uint32_t document = metadata_cell(pdb, TABLE_METHOD_DEBUG_INFORMATION, method, METHOD_DOCUMENT);
    struct cursor name = metadata_blob(pdb, metadata_cell(pdb, TABLE_DOCUMENT, document, DOCUMENT_NAME));
    char separator[2] = {cursor_get(&name, char)};
    for (const char *before = ""; name.left && out->count < LONGEST_PATH; before = separator) {
        struct cursor part = metadata_blob(pdb, metadata_take_number(&name, NULL));
        if (part.failed || bytes_printf(out, "%s%.*s", before, (int)part.left, (const char *)part.at))
            return false;
    }
    return out->count && !name.left;
}

/* The sign is rotated into the lowest bit. */
static uint32_t take_signed(struct cursor *cursor)
{
    unsigned bits;
    uint32_t number = metadata_take_number(cursor, &bits);
    return (number >> 1) - (number & 1 ? UINT32_C(1) << (bits - 1) : 0);
}

uint32_t pdb_line(const struct metadata *pdb, uint32_t method, uint32_t il_offset)
{
    if (!metadata_cell(pdb, TABLE_METHOD_DEBUG_INFORMATION, method, METHOD_DOCUMENT))
        return 0;
    struct cursor points = metadata_blob(
        pdb, metadata_cell(pdb, TABLE_METHOD_DEBUG_INFORMATION, method, METHOD_SEQUENCE_POINTS));
    metadata_take_number(&points, NULL); /* the locals' signature */
    uint32_t line = 0;
    for (uint32_t offset = 0; points.left;) {
        offset += metadata_take_number(&points, NULL);
        if (line && offset > il_offset)
            break;
        uint32_t more_lines = metadata_take_number(&points, NULL);
        uint32_t more_columns = metadata_take_number(&points, NULL);
        /* A hidden point is code of the compiler's, which we leave with the statement before it. */
        if (!more_lines && !more_columns)
            continue;
        line += line ? take_signed(&points) : metadata_take_number(&points, NULL);
        metadata_take_number(&points, NULL); /* the column */
    }
    return points.failed ? 0 : line;
}
