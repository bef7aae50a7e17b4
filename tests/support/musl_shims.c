/* What a Capstone archive that was built for glibc needs beyond musl. Only `make musl` uses this. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#ifndef __GLIBC__
int __sprintf_chk(char *out, int level, size_t room, const char *format, ...)
{
    (void)level;
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(out, room, format, arguments);
    va_end(arguments);
    return size;
}

char *__strcpy_chk(char *out, const char *text, size_t room)
{
    strlcpy(out, text, room);
    return out;
}
#endif
