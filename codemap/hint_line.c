/* A line's first word tells its kind: jit_ starts a fingerprint, one byte a pattern, and more an address. */
#include "hint_line.h"

#include "learned.h"
#include "perfmap.h"

#include <strings.h>

/* Cuts `text` at its first `mark`, into two trimmed halves. */
static bool split_at(struct text text, char mark, struct text *before, struct text *after)
{
    const char *at = memchr(text.at, mark, text.size);
    if (!at)
        return false;
    *before = text_trim((struct text){text.at, at - text.at});
    *after = text_trim((struct text){at + 1, text.at + text.size - at - 1});
    return true;
}

/* Whether `text` ends as a scanner's name does: with a bracket, and perhaps a twin's number. */
static bool ends_tags(struct text text)
{
    while (text.size && text.at[text.size - 1] && strchr(" #0123456789", text.at[text.size - 1]))
        text.size--;
    return text.size && text.at[text.size - 1] == ']';
}

/* A whole scanner name may be pasted, and a string between its brackets may hold a '='. */
static const char *parse_fingerprint(struct text line, struct hint *hint, struct text *name)
{
    struct text key, tags;
    hint->kind = HINT_FINGERPRINT;
    if (!split_at(line, '=', &key, name))
        return "the fingerprint is not followed by '= name'";
    tags = key;
    if (!name_to_fingerprint(text_next_word(&tags), &hint->fingerprint))
        return "a fingerprint is jit_ and 10 hex digits";
    if (tags.size && tags.at[0] != '[' && tags.at[0] != '#')
        return "only the scanner's [tags] may stand between the fingerprint and '='";
    while (tags.size && tags.at[0] == '[' && !ends_tags(key))
        if (!split_at(*name, '=', &key, name))
            return "the [tags] are not followed by '= name'";
    return NULL;
}

static bool is_wildcard(struct text word)
{
    return word.size && word.size <= 2 && word.at[0] == '?' && word.at[word.size - 1] == '?';
}

static bool to_byte(struct text word, uint64_t *byte)
{
    bool prefixed = word.size == 4 && (word.at[1] | 0x20) == 'x';
    return (word.size == 2 || prefixed) && text_to_hex(word, byte);
}

static const char *parse_pattern(struct text bytes, struct hint *hint)
{
    struct hint_pattern *pattern = &hint->pattern;
    hint->kind = HINT_PATTERN;
    for (*pattern = (struct hint_pattern){0}; bytes.size; pattern->size++) {
        struct text word = text_next_word(&bytes);
        uint64_t byte;
        if (pattern->size == HINT_PATTERN_LIMIT)
            return "the pattern is longer than 64 bytes";
        if (is_wildcard(word))
            continue;
        if (!to_byte(word, &byte))
            return "each byte of a pattern is two hex digits or ??, with spaces between them";
        pattern->bytes[pattern->size] = byte;
        pattern->fixed |= UINT64_C(1) << pattern->size;
    }
    return pattern->fixed ? NULL : "the pattern has no fixed byte";
}

static const char *parse_address(struct text line, struct hint *hint, struct text *name)
{
    struct perfmap_line parsed;
    const char *cause = perfmap_parse(line, &parsed);
    if (cause)
        return cause;
    if (range_size(parsed.range) > HINT_RANGE_LIMIT)
        return "the size is over 64 MiB; the second number is a size, not an end";
    hint->kind = HINT_ADDRESS;
    hint->range = parsed.range;
    /* Those who know the other two kinds of line write a '=' here, too. */
    struct text rest = parsed.name, first = text_next_word(&rest);
    *name = first.size == 1 && first.at[0] == '=' && rest.size ? rest : parsed.name;
    return NULL;
}

const char *hint_line_parse(struct text line, struct hint *hint, struct text *name)
{
    /* Files that were joined have a byte order mark in the middle. */
    if (line.size >= 3 && !memcmp(line.at, "\xef\xbb\xbf", 3))
        line = (struct text){line.at + 3, line.size - 3};
    line = text_trim(line);
    *name = (struct text){line.at, 0};
    if (!line.size || line.at[0] == '#')
        return NULL;
    if (line.size >= 4 && !strncasecmp(line.at, "jit_", 4))
        return parse_fingerprint(line, hint, name);

    struct text rest = line, first = text_next_word(&rest), bytes;
    if (learned_has_word(first)) {
        hint->kind = HINT_LEARNED;
        *name = line;
        return NULL;
    }
    const char *equals = memchr(first.at, '=', first.size);
    if (equals)
        first.size = equals - first.at;
    uint64_t number;
    if (is_wildcard(first) || to_byte(first, &number))
        return split_at(line, '=', &bytes, name) ? parse_pattern(bytes, hint)
                                                 : "the pattern is not followed by '= name'";
    if (text_to_hex(first, &number))
        return parse_address(line, hint, name);
    return "not a hint: write 'ADDRESS SIZE name', 'jit_FINGERPRINT = name' or 'BYTES = name'";
}
