/* Unwind tables for code that has none, derived from its instructions by the scanner. */
#pragma once

#include "cli/record/unwind/cfi.h"
#include "code_exit.h"
#include "function.h"

/* For this machine's instructions, or NULL if the scanner does not know them. */
struct decoder *host_decoder(void);

/* As ehframe_put lays them out. Empty if the rules are uncertain. */
struct code_tables {
    struct bytes bytes;
    size_t header_size;
};

/* The tables of `body.parts[part]`. */
struct code_tables code_tables_derive(struct body body, size_t part);

/* The rule at `offset` in the code of `code_size` bytes that `tables` are for, or NULL. */
struct cfi_rule *code_tables_rule(const struct code_tables *tables, uint64_t code_size, uint64_t offset);

struct exit_rule {
    struct cfi_rule *rule; /* gives the registers after the exit */
    enum exit_kind kind;   /* the rule's program counter is only that of a return */
    uint64_t target;
};

struct exit_rules {
    size_t count;
    struct exit_rule items[MOST_EXITS];
};

/* Of the ways out that the code at `address` leads to, the likeliest first. */
struct exit_rules exit_rules_derive(struct code_source source, uint64_t address);
void exit_rules_free(struct exit_rules *rules);
