/* confine DENY KILL COMMAND...: runs a command under a seccomp filter, as a container would.
 * DENY and KILL are lists of system calls with commas between them, and may be empty. */
#include "tests/support/filter.h"

#include <err.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 4)
        errx(2, "usage: confine DENY KILL COMMAND...");
    filter_load(filter_new(argv[1], argv[2]));
    execvp(argv[3], argv + 3);
    err(127, "%s", argv[3]);
}
