/* The jitspy command: finds the subcommand and runs it. */
#include "cli/options.h"
#include "cli/terminal.h"

#include <stdlib.h>
#include <unistd.h>

static const struct command *const commands[] = {
    &record_command,  &top_command,     &report_command, &flame_command, &annotate_command,
    &diff_command,    &compare_command, &export_command, &hints_command, &learn_command,
    &inspect_command, &inject_command,  &doctor_command,
};

static void print_help(void)
{
    printf("Usage: jitspy COMMAND [OPTION]...\n"
           "Profile any program, with names for the code that its JIT compilers generate.\n\nCommands:\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        printf("  %-10s%s\n", commands[i]->name, commands[i]->summary);
    printf("\nOptions:\n"
           "  -h, --help     show this help; each command has its own\n"
           "  -V, --version  show the version\n"
           "\nExamples:\n"
           "  jitspy record -- node app.js\n"
           "  jitspy report\n"
           "  jitspy flame -o flame.svg\n");
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    misuse("unknown %s '%s'", name[0] == '-' ? "option" : "command", name);
}

static bool is_either(const char *word, const char *a, const char *b)
{
    return strcmp(word, a) == 0 || strcmp(word, b) == 0;
}

static int run(int argc, char **argv)
{
    if (argc < 2)
        misuse("a command is needed, as in 'jitspy record -- node app.js'");
    if (strcmp(argv[1], "help") == 0 && argc > 2)
        return find_command(argv[2])->run(2, (char *[]){argv[2], "--help", NULL});
    if (is_either(argv[1], "-h", "--help") || strcmp(argv[1], "help") == 0)
        print_help();
    else if (is_either(argv[1], "-V", "--version"))
        puts("jitspy " JITSPY_VERSION);
    else
        return find_command(argv[1])->run(argc - 1, argv + 1);
    return 0;
}

int main(int argc, char **argv)
{
    int status = run(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout))
        fail("cannot write to standard output: %s", strerror(errno));
    return status;
}
