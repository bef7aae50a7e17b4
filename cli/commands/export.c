/* jitspy export: the profile in other tools' formats. */
#include "cli/commands/input.h"
#include "cli/formats/firefox.h"
#include "cli/formats/folded.h"
#include "cli/formats/pprof.h"
#include "cli/formats/speedscope.h"
#include "cli/output.h"

#include <fnmatch.h>
#include <unistd.h>

enum format { FORMAT_UNSET = -1, FORMAT_FOLDED, FORMAT_PPROF, FORMAT_SPEEDSCOPE, FORMAT_FIREFOX };

static enum format format_of(const char *path)
{
    static const struct {
        const char *pattern;
        enum format format;
    } patterns[] = {{"*.pb.gz", FORMAT_PPROF},
                    {"*.pprof", FORMAT_PPROF},
                    {"*.pb", FORMAT_PPROF},
                    {"*speedscope.json", FORMAT_SPEEDSCOPE},
                    {"*.json", FORMAT_FIREFOX}};
    for (size_t i = 0; path && i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i].pattern, path, 0) == 0)
            return patterns[i].format;
    return FORMAT_FOLDED;
}

static void export_pprof(const struct profile *profile, struct shape shape, const char *path)
{
    shape.split = SPLIT_THREAD;
    struct paths paths = shape_paths(profile, &shape);
    FILE *out = output_create(path);
    pprof_write(out, profile, &paths, PPROF_FOR_FILE);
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

static void export_tracks(const struct profile *profile, struct shape shape, const char *path,
                          enum format format)
{
    struct tracks tracks = tracks_make(profile, &shape);
    FILE *out = output_create(path);
    (format == FORMAT_FIREFOX ? firefox_write : speedscope_write)(out, profile, &tracks);
    output_finish(out, path);
    tracks_free(&tracks);
}

static int run(int argc, char **argv)
{
    struct input input = {0};
    struct shape shape = {0};
    int format = FORMAT_UNSET;
    const char *path = NULL;
    const struct option_row options[] = {
        {'f', "format", OPTION_CHOICE, &format, "folded|pprof|speedscope|firefox",
         "what to write (by the file's name, or else folded)"},
        {'o', "output", OPTION_TEXT, &path, "FILE", "where to write it (standard output)"},
        INPUT_OPTIONS(input),
        SHAPE_OPTIONS(shape),
        RECURSION_OPTION(input),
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
    else if (format == FORMAT_FOLDED)
        export_folded(&profile, shape, path);
    else
        export_tracks(&profile, shape, path, format);
    input_close(&input, &profile);
    return 0;
}

const struct command export_command = {
    .name = "export",
    .summary = "Write the profile for another viewer",
    .details = "  folded      flamegraph.pl\n"
               "  pprof       'go tool pprof', Pyroscope, Parca    *.pb.gz, *.pprof, *.pb\n"
               "  speedscope  speedscope.app                       *.speedscope.json\n"
               "  firefox     profiler.firefox.com                 any other *.json\n",
    .examples = "  jitspy export --format folded --root main --max-depth 20 -o stacks.txt\n"
                "  jitspy export -o cpu.pb.gz\n"
                "  jitspy export --format firefox -o profile.json\n",
    .run = run,
};
