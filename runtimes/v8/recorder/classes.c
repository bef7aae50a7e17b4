#include "runtimes/v8/recorder/classes.h"

#include "hash.h"

#include <ctype.h>
#include <stdlib.h>

enum { DEEPEST_INDENT = 64, NO_CLASS = -1 };

static bool is_letter(char letter)
{
    return isalnum((uint8_t)letter) || letter == '_' || letter == '$' || letter == '#' ||
           (uint8_t)letter > INT8_MAX;
}

/* Takes the identifier at the start, and the blanks and stars behind it. */
static struct text take_identifier(struct text *rest)
{
    struct text word = {rest->at, 0};
    while (word.size < rest->size && is_letter(word.at[word.size]))
        word.size++;
    size_t taken = word.size;
    while (taken < rest->size && (rest->at[taken] == ' ' || rest->at[taken] == '*'))
        taken++;
    *rest = (struct text){rest->at + taken, rest->size - taken};
    return word;
}

/* The last of the words that the text starts with: those before it are modifiers, such as "static" or "get".
 */
static uint64_t hash_member(struct text text)
{
    struct text name = take_identifier(&text);
    while (text.size && is_letter(*text.at))
        name = take_identifier(&text);
    return hash_bytes(name.at, name.size);
}

/* For a line such as "export class Orders extends Base {" or "const Orders = class {". Otherwise empty. */
static struct text declared_class(struct text line)
{
    struct text before = {0};
    while (line.size && line.at[line.size - 1] == '{') {
        struct text word = take_identifier(&line);
        if (text_spells(word, "class")) {
            word = take_identifier(&line);
            if (!word.size || text_spells(word, "extends"))
                return *line.at == '{' || word.size ? before : word;
            return word;
        }
        if (!word.size && line.size && *line.at != '=' && *line.at != '.')
            break;
        if (!word.size && line.size) {
            line = text_trim((struct text){line.at + 1, line.size - 1});
            continue;
        }
        before = line.size && *line.at == '=' ? word : (struct text){0};
    }
    return (struct text){0};
}

static bool is_comment(struct text line)
{
    return *line.at == '/' || (*line.at == '*' && (line.size == 1 || line.at[1] == ' ' || line.at[1] == '/'));
}

void js_classes_scan(struct js_classes *classes, struct text source)
{
    /* The lines that the current one is indented under. */
    struct {
        ptrdiff_t indent, class;
    } outer[DEEPEST_INDENT] = {{-1, NO_CLASS}};
    size_t depth = 0;
    struct text whole;
    for (uint64_t number = 1; text_next_line(&source, &whole); number++) {
        struct text line = text_trim(whole);
        if (!line.size || is_comment(line))
            continue;
        ptrdiff_t indent = line.at - whole.at, class = NO_CLASS;
        while (outer[depth].indent >= indent)
            depth--;
        if (outer[depth].class != NO_CLASS)
            vec_push(&classes->members, (struct js_member){number, hash_member(line), outer[depth].class});
        struct text name = declared_class(line);
        if (name.size && vec_reserve(&classes->names, name.size + 1) == 0) {
            class = (ptrdiff_t)classes->names.count;
            vec_append(&classes->names, name.at, name.size);
            vec_push(&classes->names, '\0');
        }
        depth = MIN(depth + 1, DEEPEST_INDENT - 1U);
        outer[depth].indent = indent;
        outer[depth].class = class;
    }
}

void js_classes_free(struct js_classes *classes)
{
    vec_free(&classes->members);
    vec_free(&classes->names);
}

const char *js_classes_find(const struct js_classes *classes, uint32_t line, struct text function)
{
    const struct js_member *member =
        classes->members.count && function.size && !memchr(function.at, '.', function.size)
            ? bsearch(&(uint64_t){line}, classes->members.items, classes->members.count, sizeof *member,
                      compare_leading_u64)
            : NULL;
    return member && member->name == hash_member(function)
               ? (const char *)classes->names.items + member->class
               : NULL;
}
