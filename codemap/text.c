/* Lines, words and hex numbers, as the perf map and hint files have them. */
#include "name.h"

static struct text skip(struct text text, size_t size)
{
    return (struct text){text.at + size, text.size - size};
}

static bool is_plain_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\0';
}

static bool is_no_break_space(const char *two)
{
    return two[0] == '\xc2' && two[1] == '\xa0';
}

/* The size of the blank that `text` starts with, or 0. */
static size_t leading_blank(struct text text)
{
    if (text.size && is_plain_blank(text.at[0]))
        return 1;
    return text.size > 1 && is_no_break_space(text.at) ? 2 : 0;
}

static struct text trim_start(struct text text)
{
    for (size_t size; (size = leading_blank(text));)
        text = skip(text, size);
    return text;
}

bool text_next_line(struct text *rest, struct text *line)
{
    const char *end = rest->size ? memchr(rest->at, '\n', rest->size) : NULL;
    if (!end)
        return false;
    *line = (struct text){rest->at, end - rest->at};
    *rest = skip(*rest, line->size + 1);
    return true;
}

struct text text_trim(struct text text)
{
    for (text = trim_start(text); text.size;) {
        if (is_plain_blank(text.at[text.size - 1]))
            text.size--;
        else if (text.size > 1 && is_no_break_space(text.at + text.size - 2))
            text.size -= 2;
        else
            break;
    }
    return text;
}

struct text text_next_word(struct text *rest)
{
    struct text word = {rest->at, 0};
    while (word.size < rest->size && !leading_blank(skip(*rest, word.size)))
        word.size++;
    if (word.size)
        *rest = trim_start(skip(*rest, word.size));
    return word;
}

bool text_to_hex(struct text word, uint64_t *number)
{
    if (word.size > 2 && word.at[0] == '0' && (word.at[1] | 0x20) == 'x')
        word = skip(word, 2);
    uint64_t value = 0;
    for (size_t i = 0; i < word.size; i++) {
        unsigned digit = (uint8_t)word.at[i] - '0', letter = ((uint8_t)word.at[i] | 0x20) - 'a';
        if ((digit > 9 && letter > 5) || value >> 60)
            return false;
        value = value << 4 | (digit > 9 ? letter + 10 : digit);
    }
    *number = value;
    return word.size > 0;
}

int text_put_hex(struct bytes *out, uint64_t number, int digits)
{
    if (!digits)
        digits = (67 - __builtin_clzll(number | 1)) / 4;
    if (vec_reserve(out, digits))
        return -ENOMEM;
    while (digits--)
        out->items[out->count++] = "0123456789abcdef"[number >> 4 * digits & 15];
    return 0;
}
