/* A command's options as one table, from which both the parser and --help are made. */
#pragma once

#include "cli/command.h"
#include "vec.h"

struct texts VEC(const char *);

/* Each kind names what `target` points to. A target keeps its value unless the option is given. */
enum option_kind {
    OPTION_SWITCH,   /* bool */
    OPTION_TEXT,     /* const char *, not empty */
    OPTION_TEXTS,    /* struct texts: the option may be repeated */
    OPTION_CHOICE,   /* int: the index among the words of `value`, such as "auto|perf|builtin" */
    OPTION_COUNT,    /* unsigned */
    OPTION_DURATION, /* uint64_t nanoseconds: "1.5" and "1.5s", "200ms", "2m" */
    OPTION_PERCENT,  /* double: "5" and "5%" */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order in which a row reads best */
struct option_row {
    char letter; /* or 0 */
    const char *name;
    enum option_kind kind;
    void *target;
    const char *value; /* its name in the help, or NULL for a switch */
    const char *help;
};

/* `rows` ends with a zeroed one. Answers --help and misuse itself, by exiting. Returns the index in `argv`
 * of the first operand. Options may follow operands, unless the command's operands hold "COMMAND". */
int options_parse(const struct command *command, const struct option_row *rows, int argc, char **argv);

/* Says what is wrong with the command line and where the help is, and exits with 2. */
_Noreturn void misuse(const char *format, ...) PRINTF_LIKE(1, 2);
