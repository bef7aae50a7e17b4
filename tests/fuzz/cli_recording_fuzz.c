/* Any bytes as a recording's events, symbols and dump must give a profile that can be drawn and compared. The
 * input is those three, with a line of "--" between them. */
#include "cli/diff/comparison.h"
#include "cli/formats/firefox.h"
#include "cli/formats/flame.h"
#include "cli/formats/folded.h"
#include "cli/formats/pprof.h"
#include "cli/formats/speedscope.h"
#include "cli/profile/advice.h"
#include "cli/profile/rows.h"
#include "cli/terminal.h"

static struct contents copy_of(const void *bytes, size_t size)
{
    return (struct contents){must_have(mem_copy(bytes, size)), size, false};
}

static struct contents next_part(const uint8_t **at, const uint8_t *end)
{
    const uint8_t *start = *at, *stop = memmem(start, end - start, "\n--\n", 4);
    *at = stop ? stop + 4 : end;
    return copy_of(start, (stop ? stop : end) - start);
}

static void use(const struct profile *profile, FILE *out)
{
    struct shape shape = {.split = SPLIT_THREAD};
    struct tree tree = {0};
    tree_add(&tree, AFTER, profile, &shape, NULL);
    tree_finish(&tree);
    folded_write(out, &tree);
    flame_write(out, &(struct flame){.tree = &tree, .title = ""});
    tree_free(&tree);
    struct paths paths = shape_paths(profile, &shape);
    pprof_write(out, profile, &paths, PPROF_FOR_FILE);
    vec_free(&paths);
    struct tracks tracks = tracks_make(profile, &shape);
    firefox_write(out, profile, &tracks);
    speedscope_write(out, profile, &tracks);
    tracks_free(&tracks);
    struct comparison comparison = {.experiment = {.slowdown = 0.1, .drift = 0.2, .false_alarms = 0.04}};
    for (enum side side = AFTER; side < SIDES; side++)
        must(vec_push(&comparison.runs, (struct side_run){profile, side, NULL}));
    comparison_run(&comparison);
    if (comparison.outcome == OUTCOME_SLOWER)
        abort(); /* slower than itself */
    comparison_free(&comparison);
    for (enum grouping by = BY_FUNCTION; by <= BY_FILE; by++) {
        struct report_rows rows = rows_make(profile, by, ORDER_SELF);
        rows_free(&rows);
    }
    profile_advise(profile);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char manifest[] = RECORDING_TITLE "2\nmachine 62\n";
    static FILE *nowhere;
    if (!nowhere)
        nowhere = must_have(fopen("/dev/null", "we"));
    const uint8_t *end = data + size;
    struct profile profile = {.recording = {.path = format_text("fuzz"), .finished = true}};
    struct recording *recording = &profile.recording;
    recording->manifest = copy_of(manifest, strlen(manifest));
    recording->events = next_part(&data, end);
    recording->symbols = next_part(&data, end);
    must(vec_push(&recording->jit_files,
                  (struct jit_file){format_text("jit-100.dump"), next_part(&data, end)}));
    if (recording_parse(recording) == 0 &&
        profile_build(&profile, &(struct profile_request){.with_code = true}) == 0)
        use(&profile, nowhere);
    profile_close(&profile);
    return 0;
}
