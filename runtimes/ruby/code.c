/* A body starts with its instructions. Its location is the first place with a path and two labels, and its
 * line table the first place behind that whose index counts as many entries as it has. */
#include "runtimes/ruby/code.h"

enum {
    SEQUENCE_SIZE = 32,
    BODY_SIZE = 256,
    LOCATION_SIZE = 96,
    /* A longer location has its first line as a tagged integer. */
    PLAIN_LOCATION_SIZE = 48,
    FEWEST_ENTRIES = 4,
    ENTRIES_TO_VERIFY = 32,
    LONGEST_FILE = 1 << 20,

    /* The index is a succinct bit vector: ranks of 7 bits for the first positions, and then blocks. */
    DIRECT_RANKS = 54,
    RANKS_IN_A_WORD = 9,
    DIRECT_RANK_BITS = 7,
    BLOCK_POSITIONS = 512,
    WORD_RANK_BITS = 9,
};

struct ruby_body_start {
    uint32_t type, size;
    uint64_t instructions;
};

struct ruby_location {
    uint64_t path, base_label, label, first_line;
};

struct ruby_line_table {
    uint64_t entries, positions;
    uint32_t count;
    uint64_t index;
};

struct ruby_rank_block {
    uint32_t rank;
    uint64_t word_ranks, words[BLOCK_POSITIONS / 64];
};

/* How many entries start at or before `position`. */
static uint32_t rank_of(struct walk *walk, uint64_t index, uint64_t position)
{
    if (position < DIRECT_RANKS)
        return walk_word(walk, index + position / RANKS_IN_A_WORD * sizeof(uint64_t)) >>
                   position % RANKS_IN_A_WORD * DIRECT_RANK_BITS &
               ((1 << DIRECT_RANK_BITS) - 1);
    position -= DIRECT_RANKS;
    struct ruby_rank_block block;
    uint64_t blocks = index + DIRECT_RANKS / RANKS_IN_A_WORD * sizeof(uint64_t);
    if (!walk_read(walk, blocks + position / BLOCK_POSITIONS * sizeof block, &block, sizeof block))
        return 0;
    size_t word = position % BLOCK_POSITIONS / 64;
    uint32_t before =
        word ? block.word_ranks >> (word - 1) * WORD_RANK_BITS & ((1 << WORD_RANK_BITS) - 1) : 0;
    return block.rank + before + __builtin_popcountll(block.words[word] << (63 - position % 64));
}

static bool read_instructions(struct walk *walk, uint64_t body, struct range *instructions)
{
    struct ruby_body_start start;
    if (!walk_is_pointer(body) || !walk_read(walk, body, &start, sizeof start))
        return false;
    *instructions = (struct range){start.instructions, start.instructions + start.size * sizeof(uint64_t)};
    return true;
}

bool ruby_read_code(struct walk *walk, const struct ruby_code_layout *layout, uint64_t sequence,
                    struct ruby_code *code)
{
    uint64_t body = ruby_type_of(walk, sequence) == RUBY_IMEMO ? walk_word(walk, sequence + layout->body) : 0;
    struct ruby_location location;
    if (!read_instructions(walk, body, &code->instructions) ||
        !walk_read(walk, body + layout->location, &location, sizeof location))
        return false;
    code->path = location.path;
    code->base_label = location.base_label;
    code->label = location.label;
    code->line_table = body + layout->line_table;
    bool is_tagged = layout->line_table - layout->location > PLAIN_LOCATION_SIZE;
    code->first_line = MAX((int32_t)(location.first_line >> is_tagged), 0);
    return true;
}

uint32_t ruby_line(struct walk *walk, const struct ruby_code_layout *layout, const struct ruby_code *code,
                   uint64_t pc)
{
    struct ruby_line_table table;
    if (pc < code->instructions.start || pc > code->instructions.end ||
        !walk_read(walk, code->line_table, &table, sizeof table))
        return 0;
    uint64_t position = (pc - code->instructions.start) / sizeof pc;
    uint32_t rank = table.count > 1 ? rank_of(walk, table.index, position ? position - 1 : 0) : table.count;
    if (!rank || rank > table.count)
        return 0;
    return MAX(walk_get(walk, int32_t, table.entries + (uint64_t)(rank - 1) * layout->line_entry_size), 0);
}

uint64_t ruby_file_of(struct walk *walk, const struct ruby_code *code)
{
    if (ruby_type_of(walk, code->path) == RUBY_STRING)
        return code->path;
    uint64_t real = ruby_element(walk, code->path, 1);
    return ruby_type_of(walk, real) == RUBY_STRING ? real : ruby_element(walk, code->path, 0);
}

static bool is_location(struct walk *walk, uint64_t address)
{
    struct ruby_location location;
    return walk_read(walk, address, &location, sizeof location) &&
           ruby_type_of(walk, location.label) == RUBY_STRING &&
           ruby_type_of(walk, location.base_label) == RUBY_STRING &&
           ruby_type_of(walk, ruby_file_of(walk, &(struct ruby_code){.path = location.path})) == RUBY_STRING;
}

static bool is_line_table(struct walk *walk, uint64_t address, struct range instructions,
                          struct ruby_line_table *table)
{
    return walk_read(walk, address, table, sizeof *table) && walk_is_pointer(table->entries) &&
           walk_is_pointer(table->index) && table->count >= FEWEST_ENTRIES &&
           rank_of(walk, table->index, range_size(instructions) / sizeof address - 1) == table->count;
}

/* With the wrong size we meet an entry's events, which are mostly none. */
static bool has_lines(struct walk *walk, const struct ruby_line_table *table, uint64_t entry_size)
{
    for (uint32_t i = 0; i < MIN(table->count, (uint32_t)ENTRIES_TO_VERIFY); i++) {
        uint32_t line = walk_get(walk, uint32_t, table->entries + i * entry_size);
        if (!line || line > LONGEST_FILE)
            return false;
    }
    return true;
}

bool ruby_learn_code(struct walk *walk, uint64_t sequence, uint64_t pc, struct ruby_code_layout *layout)
{
    struct range instructions;
    if (ruby_type_of(walk, sequence) != RUBY_IMEMO)
        return false;
    for (layout->body = 8;
         !read_instructions(walk, walk_word(walk, sequence + layout->body), &instructions) ||
         !range_holds(instructions, pc - 1);)
        if ((layout->body += 8) == SEQUENCE_SIZE)
            return false;
    uint64_t body = walk_word(walk, sequence + layout->body);
    for (layout->location = sizeof(struct ruby_body_start); !is_location(walk, body + layout->location);)
        if ((layout->location += 8) == BODY_SIZE)
            return false;
    struct ruby_line_table table;
    for (layout->line_table = layout->location + sizeof(struct ruby_location);
         !is_line_table(walk, body + layout->line_table, instructions, &table);)
        if ((layout->line_table += 8) == layout->location + LOCATION_SIZE)
            return false;
    int fitting = 0;
    for (uint32_t size = 2 * sizeof size; size <= 4 * sizeof size; size += sizeof size)
        if (has_lines(walk, &table, size)) {
            layout->line_entry_size = size;
            fitting++;
        }
    return fitting == 1;
}
