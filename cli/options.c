/* Option tables on getopt_long: parsing, checks of values, and the help. */
#include "cli/options.h"

#include "cli/terminal.h"

#include <getopt.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>

enum { MAX_ROWS = 30, FIRST_ROW_CODE = 256, HELP_COLUMN = 26, EXIT_MISUSE = 2 };

static const struct command *current;

void misuse(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say_list(format, args);
    va_end(args);
    fprintf(stderr, "Try 'jitspy %s%s--help'.\n", current ? current->name : "", current ? " " : "");
    exit(EXIT_MISUSE);
}

static void print_row(const struct option_row *row)
{
    int width = row->letter ? printf("  -%c, ", row->letter) : printf("      ");
    width += printf("--%s%s%s", row->name, row->value ? " " : "", row->value ? row->value : "");
    if (width + 2 > HELP_COLUMN) {
        putchar('\n');
        width = 0;
    }
    printf("%*s%s\n", HELP_COLUMN - width, "", row->help);
}

static void print_help(const struct command *command, const struct option_row *rows)
{
    printf("Usage: jitspy %s [OPTION]...%s%s\n%s.\n", command->name, command->operands ? " " : "",
           command->operands ? command->operands : "", command->summary);
    if (command->details)
        printf("\n%s", command->details);
    printf("\nOptions:\n");
    for (; rows->name; rows++)
        print_row(rows);
    print_row(&(struct option_row){.letter = 'h', .name = "help", .help = "show this help"});
    printf("\nExamples:\n%s", command->examples);
}

/* A plain decimal number: strtod alone would also take "nan", "0x10" and "-1". */
static const char *read_decimal(const char *text, double *value)
{
    char *end;
    *value = strtod(text, &end);
    return end > text && end == text + strspn(text, "0123456789.") ? end : NULL;
}

static unsigned parse_count(const struct option_row *row, const char *text)
{
    double value;
    const char *rest = read_decimal(text, &value);
    if (!rest || *rest || strchr(text, '.') || value > INT_MAX)
        misuse("--%s takes a whole number from 0 to %d, not '%s'", row->name, INT_MAX, text);
    return (unsigned)value;
}

static uint64_t parse_duration(const struct option_row *row, const char *text)
{
    static const struct {
        const char *suffix;
        uint64_t unit;
    } units[] = {{"", SECOND}, {"s", SECOND}, {"ms", MILLISECOND}, {"m", 60 * SECOND}, {"h", 3600 * SECOND}};
    double value;
    const char *rest = read_decimal(text, &value);
    for (size_t i = 0; rest && i < COUNT_OF(units); i++)
        if (strcmp(rest, units[i].suffix) == 0 && value * (double)units[i].unit < 1e18)
            return (uint64_t)(value * (double)units[i].unit);
    misuse("--%s takes a time such as 2, 1.5s, 200ms or 5m, not '%s'", row->name, text);
}

static double parse_percent(const struct option_row *row, const char *text)
{
    double value;
    const char *rest = read_decimal(text, &value);
    if (!rest || (*rest && strcmp(rest, "%") != 0))
        misuse("--%s takes a percentage such as 10 or 2.5%%, not '%s'", row->name, text);
    return value;
}

static int parse_choice(const struct option_row *row, const char *text)
{
    const char *word = row->value;
    for (int index = 0; *word; index++) {
        size_t length = strcspn(word, "|");
        if (strlen(text) == length && strncmp(word, text, length) == 0)
            return index;
        word += length + (word[length] == '|');
    }
    misuse("--%s takes one of %s, not '%s'", row->name, row->value, text);
}

static void store(const struct option_row *row, const char *text)
{
    if (row->kind != OPTION_SWITCH && !*text)
        misuse("--%s needs a value that is not empty", row->name);
    switch (row->kind) {
    case OPTION_SWITCH:
        *(bool *)row->target = true;
        break;
    case OPTION_TEXT:
        *(const char **)row->target = text;
        break;
    case OPTION_TEXTS:
        must(vec_push((struct texts *)row->target, text));
        break;
    case OPTION_CHOICE:
        *(int *)row->target = parse_choice(row, text);
        break;
    case OPTION_COUNT:
        *(unsigned *)row->target = parse_count(row, text);
        break;
    case OPTION_DURATION:
        *(uint64_t *)row->target = parse_duration(row, text);
        break;
    case OPTION_PERCENT:
        *(double *)row->target = parse_percent(row, text);
        break;
    }
}

static const struct option_row *row_of(const struct option_row *rows, int code)
{
    if (code >= FIRST_ROW_CODE)
        return &rows[code - FIRST_ROW_CODE];
    while (rows->letter != code)
        rows++;
    return rows;
}

static _Noreturn void refuse_operand(const struct option_row *rows, const char *operand)
{
    for (; rows->name; rows++)
        if (rows->letter == 'i' && *operand)
            misuse("unexpected argument '%s'; to read it, write '-i %s'", operand, operand);
    misuse("unexpected argument '%s'", operand);
}

int options_parse(const struct command *command, const struct option_row *rows, int argc, char **argv)
{
    current = command;
    struct option longs[MAX_ROWS + 2] = {{"help", no_argument, NULL, 'h'}};
    char shorts[2 * MAX_ROWS + 4] = "";
    char *end = stpcpy(shorts, command->operands && strstr(command->operands, "COMMAND") ? "+:h" : ":h");
    for (int i = 0; i < MAX_ROWS && rows[i].name; i++) {
        bool has_value = rows[i].kind != OPTION_SWITCH;
        longs[i + 1] = (struct option){rows[i].name, has_value, NULL, FIRST_ROW_CODE + i};
        if (rows[i].letter)
            end += sprintf(end, "%c%s", rows[i].letter, has_value ? ":" : "");
    }
    for (int code; (code = getopt_long(argc, argv, shorts, longs, NULL)) != -1;) {
        if (code == 'h') {
            print_help(command, rows);
            exit(0);
        }
        if (code == ':')
            misuse("option '%s' needs a value", argv[optind - 1]);
        if (code == '?' && optopt > 0 && optopt < FIRST_ROW_CODE)
            misuse("unknown option '-%c'", optopt);
        if (code == '?')
            misuse("unknown option '%s'", argv[optind - 1]);
        store(row_of(rows, code), optarg);
    }
    if (!command->operands && optind < argc)
        refuse_operand(rows, argv[optind]);
    return optind;
}
