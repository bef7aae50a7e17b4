/* The main() of test programs. */
#include "tests/support/scenario.h"

#include "tests/support/toy.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char **words;
static int word_count;

int scenario_main(const struct scenario *scenarios, int argc, char **argv)
{
    words = argv + 2;
    word_count = argc - 2;
    for (const struct scenario *each = scenarios; argc > 1 && each->name; each++) {
        if (!strcmp(each->name, argv[1])) {
            each->play();
            return 0;
        }
    }
    fprintf(stderr, "usage: %s SCENARIO, one of:\n", argv[0]);
    for (const struct scenario *each = scenarios; each->name; each++)
        fprintf(stderr, "  %s\n", each->name);
    return 2;
}

char *scenario_word(int index)
{
    MUST(index < word_count);
    return words[index];
}

unsigned scenario_number(int index, unsigned otherwise)
{
    return index < word_count ? strtoul(words[index], NULL, 0) : otherwise;
}

void say(const char *format, ...)
{
    char line[512];
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    MUST(size >= 0 && size < (int)sizeof line);
    line[size++] = '\n';
    MUST(write(STDOUT_FILENO, line, size) == size);
}

void reap(int pid)
{
    int status;
    MUST(pid > 0 && waitpid(pid, &status, 0) == pid);
    if (status)
        fprintf(stderr, "a child's wait status is %#x\n", status);
    MUST(status == 0);
}
