/* jitspy flame: an interactive flame graph. */
#include "cli/formats/flame.h"
#include "cli/commands/input.h"
#include "cli/output.h"
#include "cli/profile/advice.h"
#include "cli/terminal.h"

#define DEFAULT_OUTPUT "flame.svg"

static int run(int argc, char **argv)
{
    struct input input = {0};
    struct shape shape = {0};
    const char *path = DEFAULT_OUTPUT, *title = NULL;
    const struct option_row options[] = {
        {'o', "output", OPTION_TEXT, &path, "FILE", "the SVG file to write, or - (" DEFAULT_OUTPUT ")"},
        INPUT_OPTIONS(input),
        SHAPE_OPTIONS(shape),
        {0, "title", OPTION_TEXT, &title, "TEXT", "the heading (the recorded command)"},
        {0},
    };
    options_parse(&flame_command, options, argc, argv);
    struct profile profile;
    input_load(&input, &profile);
    struct tree tree = {0};
    tree_add(&tree, AFTER, &profile, &shape, NULL);
    tree_finish(&tree);

    char *heading = clean_text(title ? title : profile.recording.command);
    FILE *out = output_create(path);
    flame_write(out, &(struct flame){.tree = &tree, .title = heading});
    if (out != stdout) {
        output_finish(out, path);
        say("wrote %s; open it in a browser", path);
    }
    profile_advise(&profile);
    free(heading);
    tree_free(&tree);
    input_close(&input, &profile);
    return 0;
}

const struct command flame_command = {
    .name = "flame",
    .summary = "Draw an interactive flame graph as one SVG file",
    .details = "Generated code is green, and paler where inlined; interpreted code is blue and native\n"
               "code orange. In a browser, click a frame to zoom, press / to search and Escape\n"
               "to start over.\n",
    .examples = "  jitspy flame -o flame.svg\n"
                "  jitspy flame --by thread --from 10 -o steady.svg\n",
    .run = run,
};
