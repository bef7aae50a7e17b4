/* Names come from hosts and users, and one bad byte in a perf map makes samply discard the whole file. */
#include "name.h"

enum { SURROGATE_PAIR = 6 }; /* bytes */

/* The size of the UTF-8 sequence at the start of `text`, which is above ASCII, or 0 if it is not valid. */
static size_t decode(struct text text, uint32_t *point)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t first = text.at[0];
    size_t size = first >= 0xf8 ? 0 : first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : first >= 0xc0 ? 2 : 0;
    if (!size || size > text.size)
        return 0;
    *point = first & 0x7f >> size;
    for (size_t i = 1; i < size; i++) {
        if ((text.at[i] & 0xc0) != 0x80)
            return 0;
        *point = *point << 6 | (text.at[i] & 0x3f);
    }
    bool surrogate = *point >= 0xd800 && *point <= 0xdfff;
    return *point >= least[size] && *point <= 0x10ffff && !surrogate ? size : 0;
}

/* Java's modified UTF-8 has a character beyond U+FFFF as two surrogates. If `text` starts with such a pair,
 * stores the character's true bytes. */
static bool join_surrogates(struct text text, uint8_t joined[4])
{
    const uint8_t *at = (const uint8_t *)text.at;
    if (text.size < SURROGATE_PAIR || at[0] != 0xed || (at[1] & 0xf0) != 0xa0 || (at[2] & 0xc0) != 0x80 ||
        at[3] != 0xed || (at[4] & 0xf0) != 0xb0 || (at[5] & 0xc0) != 0x80)
        return false;
    unsigned plane = (at[1] & 0x0f) + 1;
    joined[0] = 0xf0 | plane >> 2;
    joined[1] = 0x80 | (plane & 3) << 4 | (at[2] & 0x3f) >> 2;
    joined[2] = 0x80 | (at[2] & 3) << 4 | (at[4] & 0x0f);
    joined[3] = at[5];
    return true;
}

/* The character that takes the place of `point`, or 0 if it may stay. XML forbids U+FFFE and U+FFFF. */
static char replacement(uint32_t point)
{
    if ((point >= '\t' && point <= '\r') || point == 0x85 || point == 0xa0 || point == 0x2028 ||
        point == 0x2029)
        return ' ';
    return point < ' ' || (point >= 0x7f && point < 0xa0) || point == 0xfffe || point == 0xffff ? '?' : 0;
}

int name_clean(struct bytes *out, struct text name)
{
    if (vec_reserve(out, MIN(name.size, NAME_LIMIT) + 1))
        return -ENOMEM;
    name = text_trim(name);
    char *clean = (char *)out->items + out->count;
    size_t count = 0;
    for (size_t at = 0, size; at < name.size && count < NAME_LIMIT; at += size) {
        uint32_t point = (uint8_t)name.at[at];
        size = 1;
        if (point >= ' ' && point < 0x7f) {
            clean[count++] = (char)point;
            continue;
        }
        uint8_t joined[4];
        if (join_surrogates((struct text){name.at + at, name.size - at}, joined)) {
            if (count + sizeof joined > NAME_LIMIT)
                break;
            count = (char *)mempcpy(clean + count, joined, sizeof joined) - clean;
            size = SURROGATE_PAIR;
            continue;
        }
        if (point >= 0x80 && !(size = decode((struct text){name.at + at, name.size - at}, &point))) {
            point = 0;
            size = 1;
        }
        if (replacement(point)) {
            clean[count++] = replacement(point);
        } else if (count + size <= NAME_LIMIT) {
            memcpy(clean + count, name.at + at, size);
            count += size;
        } else {
            break;
        }
    }
    struct text trimmed = text_trim((struct text){clean, count});
    memmove(clean, trimmed.at, trimmed.size);
    clean[trimmed.size] = '\0';
    out->count += trimmed.size;
    return 0;
}

bool name_to_fingerprint(struct text name, uint64_t *fingerprint)
{
    const size_t prefix = sizeof "jit_" - 1, size = prefix + FINGERPRINT_DIGITS;
    if (name.size < size || (name.size > size && name.at[size] != ' '))
        return false;
    bool prefixed = (name.at[0] | 0x20) == 'j' && (name.at[1] | 0x20) == 'i' && (name.at[2] | 0x20) == 't';
    return prefixed && name.at[3] == '_' && (name.at[prefix + 1] | 0x20) != 'x' &&
           text_to_hex((struct text){name.at + prefix, FINGERPRINT_DIGITS}, fingerprint);
}
