/* The first line of timens_offsets: "monotonic", seconds and nanoseconds. */
#include "os/time_namespace.h"

#include "os/sys.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

int64_t time_namespace_offset(const char *proc)
{
    char path[64], text[96] = "";
    stpcpy(stpcpy(path, proc), "/timens_offsets");
    long fd = sys(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    sys(SYS_read, fd, text, sizeof text - 1);
    sys(SYS_close, fd);
    char *at = text + strcspn(text, " ");
    int64_t seconds = strtoll(at, &at, 10);
    return seconds * (int64_t)SECOND + strtoll(at, NULL, 10);
}
