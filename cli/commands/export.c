/* jitspy export: the profile in other tools' formats. */
#include "cli/commands/input.h"
#include "cli/formats/folded.h"
#include "cli/formats/pprof.h"
#include "cli/output.h"

#include <fnmatch.h>
#include <unistd.h>

enum format { FORMAT_UNSET = -1, FORMAT_FOLDED, FORMAT_PPROF };

static enum format format_of(const char *path)
{
    static const char *const patterns[] = {"*.pb.gz", "*.pprof", "*.pb"};
    for (size_t i = 0; path && i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], path, 0) == 0)
            return FORMAT_PPROF;
    return FORMAT_FOLDED;
}

static void export_pprof(const struct profile *profile, struct shape shape, const char *path)
{
    shape.split = SPLIT_THREAD;
    struct paths paths = shape_paths(profile, &shape);
    FILE *out = output_create(path);
    pprof_write(out, profile, &paths);
    output_finish(out, path);
    vec_free(&paths);
}

static void export_folded(const struct profile *profile, struct shape shape, const char *path)
{
    struct tree tree = {0};
    tree_add(&tree, AFTER, profile, &shape, NULL);
    tree_finish(&tree);
    FILE *out = output_create(path);
    folded_write(out, &tree);
    output_finish(out, path);
    tree_free(&tree);
}

static int run(int argc, char **argv)
{
    struct input input = {0};
    struct shape shape = {0};
    int format = FORMAT_UNSET;
    const char *path = NULL;
    const struct option_row options[] = {
        {'f', "format", OPTION_CHOICE, &format, "folded|pprof",
         "what to write (pprof to *.pb.gz, *.pprof, *.pb; else folded)"},
        {'o', "output", OPTION_TEXT, &path, "FILE", "where to write it (standard output)"},
        INPUT_OPTIONS(input),
        SHAPE_OPTIONS(shape),
        {0},
    };
    options_parse(&export_command, options, argc, argv);
    if (format == FORMAT_UNSET)
        format = format_of(path);
    if (format == FORMAT_PPROF && !path && isatty(STDOUT_FILENO))
        misuse("pprof is a binary format: name a file with -o");
    struct profile profile;
    input_load(&input, &profile);
    if (format == FORMAT_PPROF)
        export_pprof(&profile, shape, path);
    else
        export_folded(&profile, shape, path);
    input_close(&input, &profile);
    return 0;
}

const struct command export_command = {
    .name = "export",
    .summary = "Write folded stacks or a pprof profile, for other tools",
    .details =
        "flamegraph.pl and speedscope read folded stacks. 'go tool pprof', Pyroscope and Parca read pprof.\n",
    .examples = "  jitspy export --format folded --root main --max-depth 20 -o stacks.txt\n"
                "  jitspy export --format pprof -o cpu.pb.gz\n",
    .run = run,
};
