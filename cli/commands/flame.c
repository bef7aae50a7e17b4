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
        RECURSION_OPTION(input),
        {0, "invert", OPTION_SWITCH, &shape.inverts, NULL,
         "put the running functions on top, and their callers below"},
        {0, "title", OPTION_TEXT, &title, "TEXT", "the heading (the recorded command)"},
        {0},
    };
    options_parse(&flame_command, options, argc, argv);
    struct profile profile;
    input_load(&input, &profile);
    struct tree tree = {.wanted_nodes = FLAME_FRAMES};
    tree_add(&tree, AFTER, &profile, &shape, NULL);
    tree_finish(&tree);

    char *heading = clean_text(title ? title : profile.recording.command);
    char *caption = format_text("%s%s", profile_time_name(&profile), shape.inverts ? ", inverted" : "");
    FILE *out = output_create(path);
    flame_write(out, &(struct flame){.tree = &tree, .title = heading, .caption = caption});
    if (out != stdout) {
        output_finish(out, path);
        say("wrote %s; open it in a browser", path);
    }
    profile_advise(&profile);
    free(caption);
    free(heading);
    tree_free(&tree);
    input_close(&input, &profile);
    return 0;
}

const struct command flame_command = {
    .name = "flame",
    .summary = "Draw an interactive flame graph as one SVG file",
    .details =
        "Each kind of frame has a colour, which a legend explains. In a browser, point at a frame for\n"
        "its file and line, click it to zoom, press / to search and Escape to start over.\n",
    .examples = "  jitspy flame -o flame.svg\n"
                "  jitspy flame --invert --fold-recursion -o callers.svg\n"
                "  jitspy flame --by thread --from 10 -o steady.svg\n",
    .run = run,
};
