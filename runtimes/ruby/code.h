/* Ruby's instruction sequences: their labels, files and lines. */
#pragma once

#include "runtimes/ruby/objects.h"

struct ruby_code_layout {
    uint32_t body;                 /* an offset in a sequence */
    uint32_t location, line_table; /* offsets in its body */
    uint32_t line_entry_size;
};

struct ruby_code {
    struct range instructions;
    uint64_t path, base_label, label; /* objects */
    uint64_t line_table;              /* its address in the body */
    uint32_t first_line;
};

/* Learns from a sequence that is being run at `pc`. Returns false if that is too short to tell. */
bool ruby_learn_code(struct walk *walk, uint64_t sequence, uint64_t pc, struct ruby_code_layout *layout);

bool ruby_read_code(struct walk *walk, const struct ruby_code_layout *layout, uint64_t sequence,
                    struct ruby_code *code);

/* The line of the instruction before `pc`, or 0. */
uint32_t ruby_line(struct walk *walk, const struct ruby_code_layout *layout, const struct ruby_code *code,
                   uint64_t pc);

/* The string with the file's real path, or else with the name that it was given. */
uint64_t ruby_file_of(struct walk *walk, const struct ruby_code *code);
