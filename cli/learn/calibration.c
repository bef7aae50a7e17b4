/* Expands a template. Sizes, the lengths of names and the order of each block are random, so that nothing
 * lies at a fixed distance from a record by accident. */
#include "cli/learn/calibration.h"

#include "cli/terminal.h"

#include <ctype.h>

enum {
    SHORTEST_NAME = 9,
    NAME_LENGTHS = 26,
    LEAST_REPEATS = 2,
    MOST_REPEATS = 9,
    MOST_HEAT = 40,
    MOST_VARIANTS = 16,
    MOST_CONSTANTS = 1 << 16,
};

/* Keeps its first error. */
struct expansion {
    struct calibration *calibration;
    struct text_lines VEC(struct text) lines;
    uint64_t random;
    const char *cause;
    size_t line;
    unsigned variants; /* of the first block */
};

/* splitmix64 */
static uint32_t random_below(struct expansion *expansion, uint32_t limit)
{
    uint64_t value = expansion->random += UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return (value ^ value >> 31) % limit;
}

/* The two letters behind the prefix spell `number`. */
static void make_name(struct expansion *expansion, char *out, const char *prefix, unsigned number)
{
    char *end = out + SHORTEST_NAME + random_below(expansion, NAME_LENGTHS);
    out = stpcpy(out, prefix);
    *out++ = (char)('a' + number / 26);
    *out++ = (char)('a' + number % 26);
    while (out < end)
        *out++ = (char)('a' + random_below(expansion, 26));
    *out = '\0';
}

int calibration_find(const struct calibration *calibration, const char *text, bool of_class)
{
    for (const char *at = text; (at = strstr(at, of_class ? CLASS_PREFIX : NAME_PREFIX)) && at[2]; at++) {
        int number = (at[2] - 'a') * 26 + (at[3] - 'a');
        if (number < 0 || number >= CALIBRATION_FUNCTIONS)
            continue;
        const struct calibration_function *function = &calibration->functions[number];
        const char *name = of_class ? function->class : function->name;
        if (!strncmp(at, name, strlen(name)) && !isalnum((uint8_t)at[strlen(name)]))
            return number;
    }
    return -1;
}

static void complain(struct expansion *expansion, size_t index, const char *cause)
{
    if (!expansion->cause) {
        expansion->cause = cause;
        expansion->line = index + 1;
    }
}

/* Whether the line is nothing but {{`word` ...}}. Sets `operand`, unless that is NULL: then there is none. */
static bool is_directive(struct text line, const char *word, struct text *operand)
{
    line = text_trim(line);
    if (line.size < 4 || memcmp(line.at, "{{", 2) != 0 || memcmp(line.at + line.size - 2, "}}", 2) != 0)
        return false;
    struct text rest = text_trim((struct text){line.at + 2, line.size - 4});
    if (!text_spells(text_next_word(&rest), word))
        return false;
    if (operand)
        *operand = rest;
    return operand || !rest.size;
}

static uint32_t new_constant(struct expansion *expansion, size_t index, unsigned function)
{
    const uint32_t top = 1 << (CONSTANT_BITS - 1);
    struct hashmap *constants = &expansion->calibration->constants;
    if (constants->count == MOST_CONSTANTS)
        complain(expansion, index, "the program would have more than 65,536 constants");
    uint32_t constant;
    do
        constant = top | random_below(expansion, top);
    while (hashmap_find(constants, constant));
    must(hashmap_put(constants, (struct hashmap_entry){constant, .number = function}));
    return constant;
}

/* `number` is the function's, or -1 outside a block. */
static int put_field(struct expansion *expansion, size_t index, struct text word, int number)
{
    struct calibration *calibration = expansion->calibration;
    struct calibration_function *function = &calibration->functions[MAX(number, 0)];
    struct bytes *out = &calibration->text;
    if (text_spells(word, "main"))
        return bytes_printf(out, "%s", calibration->main);
    if (number >= 0 && text_spells(word, "name"))
        return bytes_printf(out, "%s", function->name);
    if (number >= 0 && text_spells(word, "constant"))
        return bytes_printf(out, "%u", new_constant(expansion, index, number));
    if (number >= 0 && text_spells(word, "heat"))
        return bytes_printf(out, "%u", function->heat);
    if (number >= 0 && text_spells(word, "class")) {
        function->has_class = true;
        return bytes_printf(out, "%s", function->class);
    }
    if (number >= 0 && text_spells(word, "callee")) {
        if (number % expansion->variants == 0)
            complain(expansion, index, "{{callee}} is a function of the first form, which may not have one");
        function->has_callee = true;
        function->callee -= function->callee % expansion->variants;
        return bytes_printf(out, "%s", calibration->functions[function->callee].name);
    }
    complain(expansion, index,
             number < 0
                 ? "outside {{each}}, the only field is {{main}}, and a directive has a line of its own"
                 : "the fields are {{name}}, {{class}}, {{constant}}, {{heat}}, {{callee}} and {{main}}");
    return 0;
}

/* Braces around anything but one word are the language's own. */
static void put_line(struct expansion *expansion, size_t index, int number)
{
    struct text line = expansion->lines.items[index];
    for (size_t at = 0; at < line.size && !expansion->cause;) {
        size_t end = at + 2;
        bool opens = end < line.size && !memcmp(line.at + at, "{{", 2);
        while (opens && end < line.size && (isalpha((uint8_t)line.at[end]) || line.at[end] == ' '))
            end++;
        struct text word = opens ? text_trim((struct text){line.at + at + 2, end - at - 2}) : text_of("");
        if (word.size && end + 2 <= line.size && !memcmp(line.at + end, "}}", 2)) {
            must(put_field(expansion, index, word, number));
            at = end + 2;
        } else {
            must(vec_push(&expansion->calibration->text, line.at[at++]));
        }
    }
    must(vec_push(&expansion->calibration->text, '\n'));
}

/* `lines` are indexes. */
static void put_function(struct expansion *expansion, struct range lines, int number)
{
    for (size_t i = lines.start; i < lines.end; i++) {
        bool repeats = is_directive(expansion->lines.items[i], "repeat", NULL);
        if (repeats && ++i == lines.end) {
            complain(expansion, i - 1, "{{repeat}} needs a line to repeat");
            return;
        }
        for (unsigned left = repeats ? expansion->calibration->functions[number].repeats : 1; left; left--)
            put_line(expansion, i, number);
    }
}

/* Callees come first in the first block, for languages that call only what is already defined. */
static void shuffle(struct expansion *expansion, int *order, bool is_first)
{
    for (int i = 0; i < CALIBRATION_FUNCTIONS; i++) {
        int other = (int)random_below(expansion, i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    for (int i = 0, callees = 0; is_first && i < CALIBRATION_FUNCTIONS; i++) {
        int number = order[i];
        if (number % expansion->variants == 0) {
            order[i] = order[callees];
            order[callees++] = number;
        }
    }
}

/* Takes the block whose {{each}} is at `first`. Returns the index of its {{end}}. */
static size_t put_block(struct expansion *expansion, size_t first)
{
    struct range forms[MOST_VARIANTS];
    unsigned count = 0;
    size_t at = first;
    for (bool ends = false; !ends; count++) {
        size_t start = ++at;
        while (at < expansion->lines.count &&
               !(ends = is_directive(expansion->lines.items[at], "end", NULL)) &&
               !is_directive(expansion->lines.items[at], "or", NULL))
            at++;
        if (at == expansion->lines.count || count == MOST_VARIANTS) {
            complain(expansion, first,
                     count < MOST_VARIANTS ? "{{each}} has no {{end}}" : "more than 16 forms");
            return at;
        }
        forms[count] = (struct range){start, at};
    }
    bool is_first = !expansion->variants;
    if (is_first)
        expansion->variants = count;
    else if (count != 1 && count != expansion->variants)
        complain(expansion, first, "a later {{each}} has one form, or as many as the first");
    int order[CALIBRATION_FUNCTIONS] = {0};
    shuffle(expansion, order, is_first);
    for (int i = 0; i < CALIBRATION_FUNCTIONS && !expansion->cause; i++)
        put_function(expansion, forms[order[i] % count], order[i]);
    return at;
}

static bool take_setting(struct expansion *expansion, size_t index, const char *word, char **setting)
{
    struct text operand;
    if (!is_directive(expansion->lines.items[index], word, &operand))
        return false;
    free(*setting);
    *setting = format_text("%.*s", (int)operand.size, operand.at);
    bool is_file = setting != &expansion->calibration->build;
    if (!**setting || (is_file && (strchr(*setting, '/') || **setting == '.')))
        complain(expansion, index, is_file ? "it takes a file's name, with no folder" : "it takes a command");
    return true;
}

static void split_lines(struct expansion *expansion, struct text rest)
{
    if (rest.size >= 3 && !memcmp(rest.at, "\xef\xbb\xbf", 3))
        rest = (struct text){rest.at + 3, rest.size - 3};
    while (rest.size) {
        size_t size = 0;
        while (size < rest.size && rest.at[size] != '\n' && rest.at[size] != '\r')
            size++;
        if (memchr(rest.at, '\0', size))
            complain(expansion, expansion->lines.count, "this is not UTF-8 text: save the template so");
        must(vec_push(&expansion->lines, (struct text){rest.at, size}));
        size += size + 1 < rest.size && !memcmp(rest.at + size, "\r\n", 2) ? 2 : size < rest.size;
        rest = (struct text){rest.at + size, rest.size - size};
    }
}

const char *calibration_make(struct calibration *calibration, struct text template, uint64_t seed,
                             unsigned *line)
{
    struct expansion expansion = {calibration, .random = seed};
    *calibration = (struct calibration){.file = format_text("calibration")};
    make_name(&expansion, calibration->main, NAME_PREFIX, CALIBRATION_FUNCTIONS);
    for (unsigned i = 0; i < CALIBRATION_FUNCTIONS; i++) {
        struct calibration_function *function = &calibration->functions[i];
        make_name(&expansion, function->name, NAME_PREFIX, i);
        make_name(&expansion, function->class, CLASS_PREFIX, i);
        function->heat = 2 + random_below(&expansion, MOST_HEAT - 1);
        function->repeats = LEAST_REPEATS + random_below(&expansion, MOST_REPEATS - LEAST_REPEATS + 1);
        function->callee = random_below(&expansion, CALIBRATION_FUNCTIONS);
    }
    split_lines(&expansion, template);
    for (size_t i = 0; i < expansion.lines.count && !expansion.cause; i++) {
        if (is_directive(expansion.lines.items[i], "each", NULL))
            i = put_block(&expansion, i);
        else if (!take_setting(&expansion, i, "file", &calibration->file) &&
                 !take_setting(&expansion, i, "build", &calibration->build) &&
                 !take_setting(&expansion, i, "run", &calibration->run))
            put_line(&expansion, i, -1);
    }
    vec_free(&expansion.lines);
    *line = expansion.line;
    if (!expansion.cause && calibration->constants.count < 2 * (size_t)CALIBRATION_FUNCTIONS)
        return "between {{each}} and {{end}}, a function must use {{constant}} at least twice";
    return expansion.cause;
}

void calibration_free(struct calibration *calibration)
{
    hashmap_free(&calibration->constants);
    vec_free(&calibration->text);
    free(calibration->file);
    free(calibration->build);
    free(calibration->run);
}
