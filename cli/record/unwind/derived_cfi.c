/* Joins the scanner's rules to the reader of CFI. */
#include "cli/record/unwind/derived_cfi.h"

#include "cli/terminal.h"
#include "ehframe.h"
#include "os/machine.h"

struct code_tables code_tables_derive(struct body body, size_t part)
{
    static struct decoder *decoder;
    if (!decoder)
        decoder = decoder_open(HOST_MACHINE);
    struct code_tables tables = {0};
    struct bytes rules = {0};
    if (decoder && function_unwind(decoder, body, part, &rules) > FRAME_UNKNOWN) {
        long header_size = ehframe_put(&tables.bytes, HOST_MACHINE, body.parts[part].size,
                                       (struct frame_rules){rules.items, rules.count}, 0);
        must((int)header_size);
        tables.header_size = header_size;
    }
    vec_free(&rules);
    return tables;
}

struct cfi_rule *code_tables_rule(const struct code_tables *tables, uint64_t code_size, uint64_t offset)
{
    if (!tables->bytes.count)
        return NULL;
    return cfi_rule_read_tables(tables->bytes.items, tables->bytes.count, tables->header_size, code_size,
                                offset);
}
