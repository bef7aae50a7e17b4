/* Reads Perl's ops and values. The structures are those of op.h, cop.h, sv.h and hv.h. */
#include "runtimes/perl/objects.h"

#include <string.h>

enum {
    OP_TYPE = 32,
    OP_TYPE_MASK = 0x1ff,
    STATEMENT_LINE = 36,

    /* In the bodies of a glob, a sub and a hash. */
    GLOB_NAME = 32,
    GLOB_PACKAGE = 40,
    SUB_PACKAGE = 32,
    SUB_START = 40,
    SUB_GLOB = 56,
    HASH_LAST_BUCKET = 24,
    HASH_EXTRAS = 32,
    HAS_EXTRAS = 0x02000000,

    LONGEST_KEY = 4096,
    FILE_GLOB_PREFIX = 2, /* "_<" */
};

struct perl_value {
    uint64_t body;
    uint32_t references, flags;
    uint64_t buckets; /* of a hash */
};

struct perl_key {
    uint32_t hash;
    int32_t length;
};

static bool read_value(struct walk *walk, uint64_t address, unsigned type, struct perl_value *value)
{
    return address % 8 == 0 && walk_read(walk, address, value, sizeof *value) &&
           (uint8_t)value->flags == type && value->body && value->body % 8 == 0;
}

unsigned perl_type_at(struct walk *walk, uint64_t address)
{
    struct perl_value value;
    unsigned type = address % 8 ? 0 : walk_get(walk, uint8_t, address + offsetof(struct perl_value, flags));
    return type && read_value(walk, address, type, &value) && value.references ? type : 0;
}

bool perl_read_stack(struct walk *walk, uint64_t address, struct perl_stack *stack)
{
    return address % 8 == 0 && walk_read(walk, address, stack, sizeof *stack) && stack->contexts &&
           stack->top >= -1 && stack->capacity > 0 && stack->top <= stack->capacity &&
           perl_type_at(walk, stack->values) == SVT_AV;
}

static bool read_word(struct walk *walk, uint64_t table, unsigned index, char *name)
{
    name[PERL_WORD_SIZE - 1] = '\0';
    return walk_read(walk, walk_word(walk, table + index * 8), name, PERL_WORD_SIZE - 1);
}

bool perl_op_name(const struct perl_runtime *perl, struct walk *walk, uint64_t op, char *name)
{
    return op % 8 == 0 && walk_word(walk, op + PERL_OP_FUNCTION) &&
           read_word(walk, perl->op_names, walk_get(walk, uint16_t, op + OP_TYPE) & OP_TYPE_MASK, name);
}

bool perl_is_statement(const struct perl_runtime *perl, struct walk *walk, uint64_t op)
{
    char name[PERL_WORD_SIZE];
    return perl_op_name(perl, walk, op, name) && (!strcmp(name, "nextstate") || !strcmp(name, "dbstate"));
}

static enum perl_context context_named(const char *name)
{
    static const char *const names[] = {[CONTEXT_BLOCK] = "BLOCK",
                                        [CONTEXT_SUB] = "SUB",
                                        [CONTEXT_EVAL] = "EVAL",
                                        [CONTEXT_SUBSTITUTION] = "SUBST"};
    for (enum perl_context type = CONTEXT_BLOCK; type < COUNT_OF(names); type++)
        if (!strcmp(name, names[type]))
            return type;
    return strcmp(name, "FORMAT") ? CONTEXT_OTHER : CONTEXT_SUB;
}

enum perl_context perl_context_type(struct perl_runtime *perl, struct walk *walk, uint64_t context)
{
    char name[PERL_WORD_SIZE];
    unsigned number = walk_get(walk, uint8_t, context) % COUNT_OF(perl->layout.context_types);
    if (!perl->layout.context_types[number] && read_word(walk, perl->block_types, number, name))
        perl->layout.context_types[number] = context_named(name);
    return perl->layout.context_types[number];
}

uint32_t perl_line(struct walk *walk, uint64_t statement)
{
    return walk_get(walk, uint32_t, statement + STATEMENT_LINE);
}

/* Returns the address of the text of a HEK, or 0, and mixes it into `hash`. */
static uint64_t key_text(struct walk *walk, uint64_t address, uint64_t *hash)
{
    struct perl_key key;
    uint64_t text = address + sizeof key;
    if (!walk_read(walk, address, &key, sizeof key) || key.length <= 0 || key.length > LONGEST_KEY ||
        !walk_get(walk, uint8_t, text + key.length - 1) || walk_get(walk, uint8_t, text + key.length))
        return 0;
    *hash = walk_mix(*hash, (uint64_t)key.hash << 32 | (uint32_t)key.length);
    return text;
}

/* With threads the field has the path, and without them the glob "_<" and the path. */
uint64_t perl_file_at(const struct perl_runtime *perl, struct walk *walk, uint64_t field)
{
    uint64_t address = walk_word(walk, field), hash = 0;
    if (!perl->plain.stack) {
        uint8_t start[2];
        return walk_read(walk, address, start, sizeof start) && start[0] >= ' ' &&
                       (!start[1] || start[1] >= ' ')
                   ? address
                   : 0;
    }
    struct perl_value glob;
    uint64_t name = read_value(walk, address, SVT_GV, &glob)
                        ? key_text(walk, walk_word(walk, glob.body + GLOB_NAME), &hash)
                        : 0;
    return name && walk_get(walk, char, name) == '_' ? name + FILE_GLOB_PREFIX : 0;
}

/* A package's name is first among its hash's extras, which follow the body or else the buckets. A package
 * with several names has an array of them. */
static uint64_t package_name(struct walk *walk, uint64_t address, uint64_t *hash)
{
    struct perl_value package;
    if (!read_value(walk, address, SVT_HV, &package) || !(package.flags & HAS_EXTRAS))
        return 0;
    uint64_t extras[] = {package.body + HASH_EXTRAS,
                         package.buckets + (walk_word(walk, package.body + HASH_LAST_BUCKET) + 1) * 8};
    for (size_t i = 0; i < COUNT_OF(extras); i++) {
        uint64_t name = walk_word(walk, extras[i]);
        uint64_t text = key_text(walk, name, hash) ?: key_text(walk, walk_word(walk, name), hash);
        if (text)
            return text;
    }
    return 0;
}

/* A sub has a glob, or else a name and a package of its own. */
bool perl_read_sub(struct walk *walk, uint64_t address, struct perl_sub *sub)
{
    struct perl_value code, glob;
    /* A format has the next type, and the same body. */
    if (!read_value(walk, address, SVT_CV, &code) && !read_value(walk, address, SVT_CV + 1, &code))
        return false;
    uint64_t name = walk_word(walk, code.body + SUB_GLOB), package = code.body + SUB_PACKAGE;
    if (read_value(walk, name, SVT_GV, &glob)) {
        name = walk_word(walk, glob.body + GLOB_NAME);
        package = glob.body + GLOB_PACKAGE;
    }
    *sub = (struct perl_sub){.start = walk_word(walk, code.body + SUB_START)};
    sub->name = key_text(walk, name, &sub->hash);
    sub->package = package_name(walk, walk_word(walk, package), &sub->hash);
    return true;
}
