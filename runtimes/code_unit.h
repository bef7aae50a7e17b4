/* JavaScript's strings are UTF-16. */
#pragma once

#include "basics.h"

/* Writes one to three bytes of UTF-8, and returns their end. name_clean joins a pair of surrogates later. */
static inline char *put_code_unit(char *out, uint16_t unit)
{
    if (unit >= 0x800)
        *out++ = (char)(0xe0 | unit >> 12);
    if (unit >= 0x80)
        *out++ = (char)(unit >= 0x800 ? 0x80 | (unit >> 6 & 0x3f) : 0xc0 | unit >> 6);
    *out++ = (char)(unit >= 0x80 ? 0x80 | (unit & 0x3f) : unit ?: '?');
    return out;
}
