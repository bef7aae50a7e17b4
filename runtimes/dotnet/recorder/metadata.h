/* ECMA-335 metadata, as assemblies and portable PDBs have it: its streams, and the cells of its tables. */
#pragma once

#include "cursor.h"
#include "vec.h"

#define METADATA_SIGNATURE "BSJB"

enum metadata_table {
    TABLE_TYPE_DEF = 0x02,
    TABLE_METHOD_DEF = 0x06,
    TABLE_MEMBER_REF = 0x0a,
    TABLE_STAND_ALONE_SIG = 0x11,
    TABLE_NESTED_CLASS = 0x29,
    TABLE_METHOD_SPEC = 0x2b,
    TABLE_DOCUMENT = 0x30,
    TABLE_METHOD_DEBUG_INFORMATION = 0x31,
    TABLE_LIMIT = 64,
};

/* It points into the bytes that it was read from. */
struct metadata {
    struct cursor strings, blobs, pdb;
    uint8_t wide_heaps;
    uint32_t rows[TABLE_LIMIT];
    uint32_t row_sizes[TABLE_LIMIT];
    struct cursor tables[TABLE_LIMIT];
};

/* How far the streams reach that a root lists, of which `front` has the first bytes. 0 if it is no root. */
size_t metadata_size(struct cursor front);

bool metadata_read(struct metadata *metadata, struct cursor bytes);

/* Rows count from 1. Gives 0 outside the table. */
uint32_t metadata_cell(const struct metadata *metadata, enum metadata_table table, uint32_t row,
                       unsigned column);

struct cursor metadata_blob(const struct metadata *metadata, uint32_t index);

/* Takes a compressed unsigned integer. `bits`, which may be NULL, is set to how many it had room for. */
uint32_t metadata_take_number(struct cursor *cursor, unsigned *bits);

/* The row of the type that declares a method, or 0. */
uint32_t metadata_method_owner(const struct metadata *metadata, uint32_t method);

/* Appends "Namespace.Outer.Inner.Method" and a NUL that `count` leaves out. */
bool metadata_method_name(const struct metadata *metadata, uint32_t method, struct bytes *out);

/* The plain name of the method that a call's token stands for, or NULL. */
const char *metadata_called_name(const struct metadata *metadata, unsigned table, uint32_t row);
