/* Joins the scanner's rules to the reader of CFI. */
#include "cli/record/unwind/derived_cfi.h"

#include "cli/terminal.h"
#include "ehframe.h"
#include "os/machine.h"

struct decoder *host_decoder(void)
{
    static struct decoder *decoder;
    if (!decoder)
        decoder = decoder_open(HOST_MACHINE);
    return decoder;
}

struct code_tables code_tables_derive(struct body body, size_t part)
{
    struct decoder *decoder = host_decoder();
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

static struct cfi_value value_of(struct traced_value value, unsigned target)
{
    return (struct cfi_value){target, value.base, value.is_saved, .offset = value.offset};
}

static struct cfi_rule *rule_of(const struct code_exit *exit)
{
    struct cfi_rule *rule = cfi_rule_new();
    rule->cfa = value_of(exit->registers[REGISTER_SP], REGISTER_SP);
    rule->values[rule->count++] = exit->kind == EXIT_RETURN
                                      ? value_of(exit->return_address, REGISTER_PC)
                                      : (struct cfi_value){REGISTER_PC, .base = REGISTER_PC};
    for (unsigned i = 0; i < REGISTER_PC; i++) {
        struct traced_value value = exit->registers[i];
        if (value.is_known && value.base != TRACED_CONSTANT && i != REGISTER_SP &&
            (value.is_saved || value.offset || value.base != i))
            rule->values[rule->count++] = value_of(value, i);
    }
    return cfi_rule_shrink(rule);
}

struct exit_rules exit_rules_derive(struct code_source source, uint64_t address)
{
    struct code_exit exits[MOST_EXITS];
    struct exit_rules rules = {host_decoder() ? code_find_exits(host_decoder(), source, address, exits) : 0,
                               {{0}}};
    for (size_t i = 0; i < rules.count; i++)
        rules.items[i] = (struct exit_rule){rule_of(&exits[i]), exits[i].kind, exits[i].target};
    return rules;
}

void exit_rules_free(struct exit_rules *rules)
{
    while (rules->count)
        cfi_rule_free(rules->items[--rules->count].rule);
}
