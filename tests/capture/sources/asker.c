/* Prints those of the variables in its arguments that getenv knows. */
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (getenv(argv[i]))
            puts(argv[i]);
    return 0;
}
