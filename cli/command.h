/* What a subcommand provides to the table in main.c. */
#pragma once

struct command {
    const char *name;
    const char *summary;  /* one line, for `jitspy --help` */
    const char *operands; /* what follows the options in the usage line, or NULL if nothing may */
    const char *details;  /* whole lines between the summary and the options, or NULL */
    const char *examples; /* whole lines, indented by two spaces */
    /* argv[0] is the command's name. Returns the exit status. */
    int (*run)(int argc, char **argv);
};

extern const struct command record_command, top_command, report_command, flame_command, annotate_command,
    diff_command, compare_command, export_command, hints_command, learn_command, inspect_command,
    inject_command, doctor_command;
